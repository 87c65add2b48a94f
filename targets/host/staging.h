// Passes an operand that a loop cannot take as it lies, for its strides or its type, through local
// memory, a piece at a time.
#pragma once

#include "metadef/data_type.h"
#include "targets/host/loop.h"
#include "targets/host/rearrange.h"

namespace opwright::host {

// This thread's kLocalMemoryBytes.
std::byte* LocalMemory();

// The loop of an op with one input, for the active instruction set.
Loop* UnaryLoop(const char* op, metadef::DataType from, metadef::DataType to);

// Cast's kernels also convert other ops' operands.
Loop* CastLoop(metadef::DataType from, metadef::DataType to);

inline Plane PlaneOf(const Grid& grid, int64_t element_bytes) {
  return {grid.data, grid.row_stride * element_bytes, -grid.column_stride};
}

struct Piece {
  int64_t rows;
  int64_t columns;
  bool packs_rows = false;  // Whether the loop sees its rows as one long row.

  int64_t loop_rows() const { return packs_rows ? 1 : rows; }
  int64_t loop_columns() const { return packs_rows ? rows * columns : columns; }
};

struct StagedOperand {
  metadef::DataType own_type;
  metadef::DataType loop_type;
  bool is_rearranged;
  // Each has room for a piece in either type. Operands may share `scratch`.
  std::byte* buffer;
  std::byte* scratch;

  Plane BringIn(Grid grid, const Piece& piece) const;
  // Where the loop should write what SendOut then takes.
  Plane Room(const Piece& piece) const {
    return PlaneOf({buffer, piece.columns, 1}, SizeOf(loop_type));
  }
  void SendOut(const Grid& grid, const Piece& piece) const;
};

}  // namespace opwright::host
