// Looking rows up, and adding gradients back to them. Both ops trust their indices, which are
// int32 or int64 and in one dimension.
//
//   IndexSelect(table, indices; axis), where the table is contiguous or has at most two dimensions.
//   EmbeddingBackward(grad [N, W], indices [N]; table_rows, padding_row, scales_by_count)
#pragma once

#include "ops/linalg/common/operands.h"

namespace opwright::ops {

// The table is [outer, any, inner], and the output a contiguous [outer, count, inner].
struct IndexSelectTiling {
  int64_t outer, count, inner;
  int64_t outer_stride, row_stride, inner_stride;
  int64_t index_stride;
};

// Each block owns a run of the table's rows, so that each sum is in the order of the indices.
struct EmbeddingBackwardTiling {
  int64_t count, width, table_rows, padding_row;
  bool scales_by_count;  // If so, the workspace has an int64 for each of the table's rows.
  StackStrides grad;
  int64_t index_stride;
};

inline metadef::Status CheckIndices(const metadef::TensorDesc& indices) {
  using enum metadef::DataType;
  if ((indices.dtype == kInt32 || indices.dtype == kInt64) && indices.shape.rank() == 1) {
    return metadef::Status::Ok();
  }
  return metadef::Status::Error("the indices must be a vector of int32 or int64");
}

}  // namespace opwright::ops
