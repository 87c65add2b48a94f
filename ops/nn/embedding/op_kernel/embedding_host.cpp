#include <cstring>

#include "ops/nn/embedding/op_host/embedding.h"
#include "targets/host/matrix/library_kernel.h"
#include "targets/host/matrix/vectorized.h"

namespace opwright::ops {
namespace {

using namespace metadef;
using host::Matrix;

template <class Word>
void SelectRows(const KernelCall& call, int64_t block) {
  const auto data = call.tiling->As<IndexSelectTiling>();
  const auto* table = reinterpret_cast<const Word*>(host::DataOf(call.operands[0]));
  const Operand indices = call.operands[1];
  const auto rows = host::ShareOf(data.outer * data.count, call, block);
  Word* out = reinterpret_cast<Word*>(host::DataOf(call.operands[2])) + rows.front() * data.inner;
  int64_t outer = rows.front() / data.count, position = rows.front() % data.count;
  for (int64_t left = rows.size(); left > 0; --left, out += data.inner) {
    const int64_t index = host::IndexAt(indices, position * data.index_stride);
    const Word* row = table + outer * data.outer_stride + index * data.row_stride;
    if (data.inner == 1) {
      *out = *row;
    } else if (data.inner_stride == 1) {
      std::memcpy(out, row, data.inner * sizeof(Word));
    } else {
      for (int64_t i = 0; i < data.inner; ++i) out[i] = row[i * data.inner_stride];
    }
    if (++position == data.count) position = 0, ++outer;
  }
}

void RunIndexSelect(const KernelCall& call, int64_t block) {
  host::WithWordOf(call.operands[0].dtype,
                   [&]<class Word>(Word) { SelectRows<Word>(call, block); });
}

// row += scale * term, rounded to the row's dtype as on the CPU.
template <class T>
void AddRow(const Matrix& row, const Matrix& term, T scale) {
  constexpr int64_t kChunk = 1024;
  alignas(64) T buffers[2][kChunk];
  const auto load = [](const Matrix& part, T* buffer) {
    if (part.dtype == host::kDataTypeOf<T> && part.column_stride == 1) return part;
    host::Copy(Matrix::Dense(buffer, 1, part.columns), part);
    return Matrix::Dense(buffer, 1, part.columns);
  };
  for (int64_t first = 0; first < row.columns; first += kChunk) {
    const int64_t count = std::min(kChunk, row.columns - first);
    const Matrix sums = load(row.Columns(first, count), buffers[0]);
    const Matrix terms = load(term.Columns(first, count), buffers[1]);
    host::Vectorized([=, to = sums.Row<T>(0), from = terms.Row<T>(0)] {
      for (int64_t i = 0; i < count; ++i) to[i] += scale * from[i];
    });
    host::Copy(row.Columns(first, count), sums);
  }
}

template <class T>
void RunEmbeddingBackward(const KernelCall& call, int64_t block) {
  const auto& data = call.tiling->As<EmbeddingBackwardTiling>();
  const Matrix grad =
      host::MatrixOf(call.operands[0], 0, data.count, data.width, data.grad.row, data.grad.column);
  const Matrix table =
      host::MatrixOf(call.operands[2], 0, data.table_rows, data.width, data.width, 1);
  const auto owned = host::ShareOf(data.table_rows, call, block);
  const auto for_each_owned_index = [&](const auto& visit) {
    for (int64_t position = 0; position < data.count; ++position) {
      const int64_t row = host::IndexAt(call.operands[1], position * data.index_stride);
      if (row >= owned.front() && row <= owned.back() && row != data.padding_row) {
        visit(position, row);
      }
    }
  };

  auto* counts = static_cast<int64_t*>(call.workspace);
  if (data.scales_by_count) {
    std::fill_n(counts + owned.front(), owned.size(), 0);
    for_each_owned_index([&](int64_t, int64_t row) { ++counts[row]; });
  }
  std::fill(table.At(owned.front(), 0), table.At(owned.back() + 1, 0), std::byte{0});
  for_each_owned_index([&](int64_t position, int64_t row) {
    const T scale = data.scales_by_count ? 1.0 / counts[row] : 1;
    AddRow(table.Rows(row, 1), grad.Rows(position, 1), scale);
  });
}

OPWRIGHT_AT_LOAD(host::ForEachRealType([](DataType dtype) {
  host::RegisterKernel<RunIndexSelect>("IndexSelect", dtype);
}));
OPWRIGHT_AT_LOAD(host::ForEachFloatType([]<class T>(DataType dtype, T) {
  host::RegisterKernel<RunEmbeddingBackward<T>>("EmbeddingBackward", dtype);
}));

}  // namespace
}  // namespace opwright::ops
