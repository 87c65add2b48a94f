#include "ops/linalg/matmul/op_host/matmul.h"
#include "targets/host/matrix/library_kernel.h"
#include "targets/host/onednn/gemm.h"

namespace opwright::ops {
namespace {

using namespace metadef;
using host::Matrix;

template <class T>
host::Product<T> ProductOf(const KernelCall& call, int64_t batch) {
  const auto& data = call.tiling->As<MatmulTiling>();
  const auto matrix = [&](int operand, const StackStrides& strides, int64_t rows, int64_t columns) {
    return host::MatrixOf(call.operands[operand], batch * strides.batch, rows, columns, strides.row,
                          strides.column);
  };
  const auto factor = [&](int operand) {
    return *reinterpret_cast<const T*>(host::DataOf(call.operands[operand]));
  };
  const bool adds = call.input_count > 2;
  const int left = adds ? MatmulTiling::kLeft : 0;
  return {.out = matrix(call.input_count, data.out, data.rows, data.columns),
          .left = matrix(left, data.left, data.rows, data.inner),
          .right = matrix(left + 1, data.right, data.inner, data.columns),
          .alpha = adds ? factor(MatmulTiling::kAlpha) : T{1},
          .beta = adds ? factor(MatmulTiling::kBeta) : T{0},
          .addend = matrix(MatmulTiling::kAddend, data.addend, data.rows, data.columns)};
}

template <class T>
void RunTiles(const KernelCall& call, int64_t block) {
  const auto& data = call.tiling->As<MatmulTiling>();
  const int64_t across = CeilDiv(data.columns, data.tile_columns);
  const int64_t tiles = CeilDiv(data.rows, data.tile_rows) * across;
  const auto share = host::ShareOf(data.batches * tiles, call, block);
  if (tiles == 1) {
    return host::Gemm(ProductOf<T>(call, share.front()),
                      {share.back() + 1 - share.front(), data.out.batch, data.left.batch,
                       data.right.batch, data.addend.batch});
  }
  for (const int64_t tile : share) {
    const int64_t row = tile % tiles / across * data.tile_rows;
    const int64_t column = tile % across * data.tile_columns;
    const int64_t rows = std::min(data.tile_rows, data.rows - row);
    const int64_t columns = std::min(data.tile_columns, data.columns - column);
    host::Product<T> product = ProductOf<T>(call, tile / tiles);
    product.out = product.out.Rows(row, rows).Columns(column, columns);
    product.addend = product.addend.Rows(row, rows).Columns(column, columns);
    product.left = product.left.Rows(row, rows);
    product.right = product.right.Columns(column, columns);
    host::Gemm(product);
  }
}

template <class T>
T& At(const Matrix& matrix, int64_t row, int64_t column) {
  return matrix.Row<T>(row)[column * matrix.column_stride];
}

// kWidth columns of the output from `column` on. In `right` they lie side by side.
template <int kWidth, class T>
void MultiplyStrip(const host::Product<T>& product, int64_t column) {
  using Promoted = decltype(T() + 0u);  // Left alone, 16 bits would become a signed int.
  const auto& [out, left, right, alpha, beta, addend] = product;
  for (int64_t row = 0; row < out.rows; ++row) {
    Promoted sums[kWidth] = {};
    for (int64_t k = 0; k < left.columns; ++k) {
      const Promoted factor = At<T>(left, row, k);
      const T* terms = &At<T>(right, k, column);
      for (int i = 0; i < kWidth; ++i) sums[i] += factor * terms[i];
    }
    for (int i = 0; i < kWidth; ++i) sums[i] *= alpha;
    for (int i = 0; beta != 0 && i < kWidth; ++i) {
      sums[i] += Promoted{beta} * At<T>(addend, row, column + i);
    }
    for (int i = 0; i < kWidth; ++i) At<T>(out, row, column + i) = sums[i];
  }
}

// All four matrices are of type T.
template <class T>
void MultiplyTiny(const host::Product<T>& product) {
  int64_t column = 0;
  if (product.right.column_stride == 1) {
    for (; column + 4 <= product.out.columns; column += 4) MultiplyStrip<4>(product, column);
    for (; column + 2 <= product.out.columns; column += 2) MultiplyStrip<2>(product, column);
  }
  for (; column < product.out.columns; ++column) MultiplyStrip<1>(product, column);
}

template <class T>
void RunTiny(const KernelCall& call, int64_t block) {
  T buffers[3][kTinyProduct];
  const auto widen = [](const Matrix& matrix, T* buffer, bool is_read) {
    const Matrix wide = Matrix::Dense(buffer, matrix.rows, matrix.columns);
    if (is_read) host::Copy(wide, matrix);
    return wide;
  };
  for (const int64_t batch : host::ShareOf(call.tiling->As<MatmulTiling>().batches, call, block)) {
    const host::Product<T> product = ProductOf<T>(call, batch);
    if (product.out.dtype == host::kDataTypeOf<T>) {
      MultiplyTiny(product);
      continue;
    }
    const Matrix sums = widen(product.addend, buffers[0], product.beta != 0);
    MultiplyTiny<T>({sums, widen(product.left, buffers[1], true),
                     widen(product.right, buffers[2], true), product.alpha, product.beta});
    host::Copy(product.out, sums);
  }
}

OPWRIGHT_AT_LOAD(host::ForEachNumberType([]<class T>(DataType dtype, T) {
  constexpr DataType kType = host::kDataTypeOf<T>;
  for (const char* op : {"Matmul", "AddMatmul", "BatchMatmul", "AddBatchMatmul"}) {
    host::RegisterKernel<RunTiles<T>>(op, dtype, {.key = kMatmulTiled, .operand_type = kType});
    host::RegisterKernel<RunTiny<T>>(op, dtype, {.key = kMatmulTiny, .operand_type = kType});
    host::RegisterKernel<RunTiny<T>>(
        op, dtype, {.key = kMatmulManyTiny, .operand_type = kType, .needs_casts = true});
  }
}));

}  // namespace
}  // namespace opwright::ops
