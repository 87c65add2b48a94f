#include "targets/host/matrix/matrix.h"

#include <algorithm>

#include "targets/host/host_kernel.h"
#include "targets/host/staging.h"

namespace opwright::host {
namespace {

using namespace metadef;

// The side of the squares in which a copy that both converts and rearranges goes.
constexpr int64_t kSquare = 64;

Grid GridOf(const Matrix& matrix) { return {matrix.data, matrix.row_stride, matrix.column_stride}; }

void RunOn(Loop* loop, const Matrix& to, const Matrix& from) {
  const Plane planes[] = {PlaneOf(GridOf(from), SizeOf(from.dtype)),
                          PlaneOf(GridOf(to), SizeOf(to.dtype))};
  Run(loop, planes, to.rows, to.columns);
}

void CopyBySquares(const Matrix& to, const Matrix& from) {
  const DataType dtype = from.column_stride > 1 ? from.dtype : to.dtype;
  // A second rearrangement, which is rare, comes back here for a buffer of its own.
  alignas(kCacheLine) std::byte buffer[kSquare * kSquare * sizeof(double)];
  for (int64_t row = 0; row < to.rows; row += kSquare) {
    for (int64_t column = 0; column < to.columns; column += kSquare) {
      const int64_t rows = std::min(kSquare, to.rows - row);
      const int64_t columns = std::min(kSquare, to.columns - column);
      const Matrix dense = {buffer, dtype, rows, columns, columns, 1};
      Copy(dense, from.Rows(row, rows).Columns(column, columns));
      Copy(to.Rows(row, rows).Columns(column, columns), dense);
    }
  }
}

}  // namespace

void Copy(Matrix to, Matrix from) {
  if (to.rows == 0 || to.columns == 0 || to == from) return;
  if (to.columns == 1 || (to.column_stride != 1 && to.row_stride == 1)) {
    to = to.Transposed();
    from = from.Transposed();
  }
  if (to.columns == 1) to.column_stride = from.column_stride = 1;
  // Loops are fastest on long rows.
  if (to.IsDense() && from.IsDense()) to = to.Flat(), from = from.Flat();

  if (to.dtype == from.dtype) {
    Rearrange(GridOf(to), GridOf(from), to.rows, to.columns, SizeOf(to.dtype));
  } else if (to.column_stride == 1 && from.column_stride <= 1) {
    RunOn(CastLoop(from.dtype, to.dtype), to, from);
  } else {
    CopyBySquares(to, from);
  }
}

void Exponentiate(const Matrix& dense) {
  static Loop* const loops[] = {UnaryLoop("Exp", DataType::kFloat32, DataType::kFloat32),
                                UnaryLoop("Exp", DataType::kFloat64, DataType::kFloat64)};
  if (dense.rows * dense.columns == 0) return;
  RunOn(loops[dense.dtype == DataType::kFloat64], dense.Flat(), dense.Flat());
}

}  // namespace opwright::host
