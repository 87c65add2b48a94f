// Matmul(left, right) is a product of matrices, and BatchMatmul one of two stacks of them.
// AddMatmul(addend, left, right, beta, alpha) is beta * addend + alpha * that, as is
// AddBatchMatmul.
#pragma once

#include "metadef/op_def.h"
#include "ops/linalg/common/operands.h"

namespace opwright::ops {

enum MatmulKey : uint64_t {
  kMatmulTiled,
  kMatmulTiny,      // Matrices too small to be worth a library's call each.
  kMatmulManyTiny,  // So many of those that a narrow dtype is best widened all at once.
};

// The CPU too uses plain loops below this many multiplications, so both round alike.
inline constexpr int64_t kTinyProduct = 400;

// Each output matrix is cut into equal tiles, and each block takes a run of all the tiles.
struct MatmulTiling {
  enum InputIndex { kAddend, kLeft, kRight, kBeta, kAlpha, kInputCount };  // Of an op that adds.

  int64_t batches, rows, columns, inner;
  int64_t tile_rows, tile_columns;
  StackStrides addend, left, right, out;
};

// Gives `op` the rules and the template that all four share.
void DefineMatmul(metadef::OpDef& op, bool is_batched, bool adds);

}  // namespace opwright::ops
