#include "metadef/loop_nest.h"

#include <algorithm>

namespace opwright::metadef {
namespace {

// `from_end` counts axes from the last, which is how broadcasting aligns them.
int64_t BroadcastStride(const TensorDesc& tensor, int from_end) {
  const int axis = tensor.shape.rank() - 1 - from_end;
  return axis < 0 || tensor.shape.extent(axis) == 1 ? 0 : tensor.strides[axis];
}

}  // namespace

bool BuildLoopNest(const TilingContext& context, LoopNest& nest) {
  const std::span<const TensorDesc> operands = context.operands();
  const TensorDesc& output = context.outputs()[0];
  const int rank = output.shape.rank();

  InlineVector<int, kMaxRank> axes;
  for (int axis = rank - 1; axis >= 0; --axis) {
    if (output.shape.extent(axis) == 1) continue;
    int slot = axes.size();
    axes.grow();
    for (; slot > 0 && output.strides[axes[slot - 1]] > output.strides[axis]; --slot) {
      axes[slot] = axes[slot - 1];
    }
    axes[slot] = axis;
  }

  const int count = static_cast<int>(operands.size());
  int depth = 0;
  for (const int axis : axes) {
    if (depth == LoopNest::kMaxDepth) return false;
    LoopNest::Loop& loop = nest.loops[depth];
    LoopNest::Loop& inner = nest.loops[std::max(depth - 1, 0)];
    loop.extent = output.shape.extent(axis);
    bool merges = depth > 0;
    for (int i = 0; i < count; ++i) {
      loop.strides[i] = BroadcastStride(operands[i], rank - 1 - axis);
      merges &= inner.strides[i] * inner.extent == loop.strides[i];
    }
    if (merges) {
      inner.extent *= loop.extent;
    } else {
      ++depth;
    }
  }
  nest.depth = depth;
  nest.operand_count = count;
  if (nest.depth == 0) {
    nest.loops[nest.depth++].extent = 1;
    std::fill_n(nest.loops[0].strides, count, 1);
  }
  return true;
}

}  // namespace opwright::metadef
