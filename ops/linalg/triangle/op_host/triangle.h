// LowerTriangle(matrices; diagonal) and UpperTriangle(matrices; diagonal) zero all elements above
// or below a diagonal. PyTorch's unfused attention makes its causal mask with the first.
#pragma once

#include "metadef/op_def.h"
#include "ops/linalg/common/operands.h"

namespace opwright::ops {

// Each block takes a run of all the matrices' rows.
struct TriangleTiling {
  struct Axis {
    int64_t extent, in_stride, out_stride;
  };

  int64_t row_count;  // Of all the matrices.
  int64_t diagonal;
  Axis rows, columns;
  int stack_rank;
  Axis stack[metadef::kMaxRank];
};

void DefineTriangle(metadef::OpDef& op);

}  // namespace opwright::ops
