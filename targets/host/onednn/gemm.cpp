// A product is cut into panels. One that MultiplyPanels cannot use where it lies, or not at full
// speed, passes through a buffer in the core's cache, and is converted on the way.
#include "targets/host/onednn/gemm.h"

#include <algorithm>
#include <memory>

#include "metadef/tiling.h"
#include "targets/host/onednn/panel_product.h"

namespace opwright::host {
namespace {

// Whole register tiles, on every instruction set.
constexpr int64_t kPanelMultiple = 48;
constexpr int64_t kPanelRows = 6 * kPanelMultiple;
constexpr int64_t kPanelColumns = 3 * kPanelMultiple;
constexpr int64_t kPanelInner = 8 * kPanelMultiple;
constexpr int64_t kWhole = int64_t{1} << 30;

template <class T>
struct alignas(64) Buffers {
  T left[kPanelRows * kPanelInner];
  T right[kPanelInner * kPanelColumns];
  T out[kPanelRows * kPanelColumns];
};

template <class T>
Buffers<T>& ThreadBuffers() {
  thread_local const auto buffers = std::make_unique_for_overwrite<Buffers<T>>();
  return *buffers;
}

// It keeps the panel's orientation where it may, since transposing costs more than copying.
template <class T>
Matrix Stage(const Matrix& panel, T* buffer) {
  const bool by_columns = std::floating_point<T> && panel.row_stride == 1 && !IsRowMajor(panel);
  const Matrix staged = by_columns ? Matrix::Dense(buffer, panel.columns, panel.rows).Transposed()
                                   : Matrix::Dense(buffer, panel.rows, panel.columns);
  Copy(staged, panel);
  return staged;
}

// oneDNN often reads its operands in place, a narrow strip at a time. Lines that lie far apart then
// evict each other, which halves the speed at a stride such as 3072. So such a right side is
// staged, unless the left is as bad: given the whole of that product, oneDNN packs both itself.
template <class T>
bool IsWorthStaging(const Product<T>& product) {
  const Matrix& right = product.right;
  if (product.out.rows < 32 || right.rows < 64 || std::same_as<T, double>) return false;
  return (right.row_stride >= 512 || right.column_stride >= 2048) &&
         product.left.column_stride < 1024;
}

// The length of nearly equal pieces that are no longer than `limit`.
int64_t PieceOf(int64_t extent, int64_t limit) {
  using metadef::CeilDiv;
  if (extent <= limit) return extent;
  return metadef::RoundUp(CeilDiv(extent, CeilDiv(extent, limit)), kPanelMultiple);
}

// Where the output is column-major, or where the integer loops would transpose a whole matrix for
// one row.
template <class T>
bool IsBetterTransposed(const Product<T>& product) {
  if (!IsRowMajor(product.out)) return product.out.row_stride == 1;
  return std::integral<T> && product.out.rows == 1 && !IsRowMajor(product.right);
}

template <class T>
Product<T> Transposed(const Product<T>& product) {
  return {product.out.Transposed(),
          product.right.Transposed(),
          product.left.Transposed(),
          product.alpha,
          product.beta,
          product.addend.Transposed()};
}

}  // namespace

template <class T>
void Gemm(Product<T> product) {
  if (IsBetterTransposed(product)) product = Transposed(product);
  const auto& [out, left, right, alpha, beta, addend] = product;
  const int64_t inner = alpha == 0 ? 0 : left.columns;
  const bool stages_out = out.dtype != kDataTypeOf<T> || !IsRowMajor(out);
  const bool stages_left = inner > 0 && !IsReadable<T>(left);
  const bool stages_right = inner > 0 && (!IsReadable<T>(right) || IsWorthStaging(product));
  const int64_t row_step = PieceOf(out.rows, stages_out || stages_left ? kPanelRows : kWhole);
  const int64_t column_step =
      PieceOf(out.columns, stages_out || stages_right ? kPanelColumns : kWhole);
  const int64_t inner_step = PieceOf(inner, stages_left || stages_right ? kPanelInner : kWhole);

  const auto compute_panel = [&](int64_t row, int64_t rows, int64_t column, int64_t columns) {
    const Matrix target = out.Rows(row, rows).Columns(column, columns);
    const Matrix sums = stages_out ? Matrix::Dense(ThreadBuffers<T>().out, rows, columns) : target;
    if (beta != 0) Copy(sums, addend.Rows(row, rows).Columns(column, columns));
    int64_t k = 0;
    do {
      const int64_t depth = std::min(inner_step, inner - k);
      Matrix a = left.Rows(row, rows).Columns(k, depth);
      Matrix b = right.Rows(k, depth).Columns(column, columns);
      if (stages_left) a = Stage(a, ThreadBuffers<T>().left);
      if (stages_right) b = Stage(b, ThreadBuffers<T>().right);
      MultiplyPanels(sums, a, b, alpha, k == 0 ? beta : T{1});
    } while ((k += inner_step) < inner);
    if (stages_out) Copy(target, sums);
  };
  for (int64_t column = 0; column < out.columns; column += column_step) {
    for (int64_t row = 0; row < out.rows; row += row_step) {
      compute_panel(row, std::min(row_step, out.rows - row), column,
                    std::min(column_step, out.columns - column));
    }
  }
}

template <class T>
void Gemm(Product<T> first, const Stack& stack) {
  const auto& [out, left, right, alpha, beta, addend] = first;
  const auto nth = [](Matrix matrix, int64_t index, int64_t stride) {
    matrix.data += index * stride * SizeOf(matrix.dtype);
    return matrix;
  };
  if constexpr (std::floating_point<T>) {
    const int64_t size = out.rows * out.columns * left.columns;
    if (stack.count > 1 && 0 < size && size <= kLargestSmallProduct && IsReadable<T>(left) &&
        IsReadable<T>(right) && IsReadable<T>(out) && IsRowMajor(out)) {
      for (int64_t i = 0; beta != 0 && i < stack.count; ++i) {
        Copy(nth(out, i, stack.out), nth(addend, i, stack.addend));
      }
      return MultiplySmallStack(out, left, right, alpha, beta, stack);
    }
  }
  for (int64_t i = 0; i < stack.count; ++i) {
    Gemm<T>({nth(out, i, stack.out), nth(left, i, stack.left), nth(right, i, stack.right), alpha,
             beta, nth(addend, i, stack.addend)});
  }
}

template void Gemm(Product<float>);
template void Gemm(Product<double>);
template void Gemm(Product<uint16_t>);
template void Gemm(Product<uint32_t>);
template void Gemm(Product<uint64_t>);
template void Gemm(Product<float>, const Stack&);
template void Gemm(Product<double>, const Stack&);
template void Gemm(Product<uint16_t>, const Stack&);
template void Gemm(Product<uint32_t>, const Stack&);
template void Gemm(Product<uint64_t>, const Stack&);

}  // namespace opwright::host
