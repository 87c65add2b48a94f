#include "ops/math/reduce/op_host/reduction_loops.h"

#include <algorithm>

namespace opwright::ops {
namespace {

using namespace metadef;
using Loop = ReductionTiling::Loop;

// The broadcast shape's axes, and each operand's strides along them.
struct Axes {
  explicit Axes(const TilingContext& context) : reduced(context.hints().reduced_axes) {
    const std::span<const TensorDesc> operands = context.operands();
    for (const TensorDesc& operand : operands) rank = std::max(rank, operand.shape.rank());
    std::fill_n(extents, rank, 1);
    int64_t most = 0;
    for (int i = 0; i < std::ssize(operands); ++i) {
      const TensorDesc& operand = operands[i];
      const bool lacks_reduced_axes =
          i >= std::ssize(context.inputs()) && operand.shape.rank() < rank;
      int64_t distinct = 1;
      for (int axis = rank - 1, own = operand.shape.rank(); axis >= 0; --axis) {
        strides[i][axis] = 0;
        if ((lacks_reduced_axes && IsReduced(axis)) || --own < 0 || operand.shape.extent(own) == 1)
          continue;
        extents[axis] = operand.shape.extent(own);
        strides[i][axis] = operand.strides[own];
        if (operand.strides[own] != 0) distinct *= extents[axis];
      }
      if (distinct > most) largest_operand = i, most = distinct;
    }
  }

  bool IsReduced(int axis) const { return reduced >> axis & 1; }

  const uint64_t reduced;
  int rank = 0;
  int largest_operand = 0;
  int64_t extents[kMaxRank];
  int64_t strides[kMaxOperands][kMaxRank];
};

// Writes the kept or the reduced loops. Returns how many, or -1 if `room` is too little.
int BuildGroup(const Axes& axes, bool reduced, int guide, int operand_count,
               const int64_t* position_strides, Loop* loops, int room) {
  // An axis along which the guide repeats itself goes last.
  const auto order = [&](int axis) { return static_cast<uint64_t>(axes.strides[guide][axis] - 1); };
  InlineVector<int, kMaxRank> sorted;
  for (int axis = axes.rank - 1; axis >= 0; --axis) {
    if (axes.IsReduced(axis) != reduced || axes.extents[axis] == 1) continue;
    int slot = sorted.size();
    sorted.grow();
    for (; slot > 0 && order(sorted[slot - 1]) > order(axis); --slot)
      sorted[slot] = sorted[slot - 1];
    sorted[slot] = axis;
  }

  int depth = 0;
  for (const int axis : sorted) {
    if (depth == room) return -1;
    Loop& loop = loops[depth];
    Loop& inner = loops[std::max(depth - 1, 0)];
    loop.extent = axes.extents[axis];
    loop.position_stride = position_strides[axis];
    bool merges = depth > 0 && inner.position_stride * inner.extent == loop.position_stride;
    for (int i = 0; i < operand_count; ++i) {
      loop.strides[i] = axes.strides[i][axis];
      merges &= inner.strides[i] * inner.extent == loop.strides[i];
    }
    if (merges) {
      inner.extent *= loop.extent;
    } else {
      ++depth;
    }
  }
  if (depth == 0) loops[depth++] = {1, 0, {}};
  return depth;
}

}  // namespace

int BuildReductionLoops(const TilingContext& context, bool has_positions, ReductionTiling& data) {
  const Axes axes(context);
  int64_t position_strides[kMaxRank];
  data.row_length = 1;
  for (int axis = axes.rank - 1; axis >= 0; --axis) {
    position_strides[axis] = has_positions && axes.IsReduced(axis) ? data.row_length : 0;
    if (axes.IsReduced(axis)) data.row_length *= axes.extents[axis];
  }
  const int guide = axes.largest_operand, count = static_cast<int>(context.operands().size());
  data.kept_depth = BuildGroup(axes, /*reduced=*/false, guide, count, position_strides, data.loops,
                               ReductionTiling::kMaxLoops - 1);
  if (data.kept_depth < 0) return -1;
  data.reduced_depth =
      BuildGroup(axes, /*reduced=*/true, guide, count, position_strides,
                 data.loops + data.kept_depth, ReductionTiling::kMaxLoops - data.kept_depth);
  return data.reduced_depth < 0 ? -1 : guide;
}

int64_t CountTiles(const ReductionTiling& data) {
  int64_t count = CeilDiv(data.kept()[0].extent, data.tile_rows);
  for (int loop = 1; loop < data.kept_depth; ++loop) count *= data.kept()[loop].extent;
  return count;
}

}  // namespace opwright::ops
