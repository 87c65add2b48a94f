#include "ops/math/reduce/op_host/reduction_loops.h"

#include <algorithm>
#include <bit>

namespace opwright::ops {
namespace {

using namespace metadef;
using Loop = ReductionTiling::Loop;

// The broadcast shape's axes, and each operand's view of them.
class Axes {
 public:
  explicit Axes(const TilingContext& context)
      : context_(context), reduced_(context.hints().reduced_axes) {
    for (const TensorDesc& operand : context.operands())
      rank = std::max(rank, operand.shape.rank());
    std::fill_n(extents, rank, 1);
    for (int i = 0; i < std::ssize(context.operands()); ++i) {
      for (int axis = 0; axis < rank; ++axis) {
        const int own = OwnAxis(i, axis);
        if (own >= 0 && extents[axis] == 1) extents[axis] = context.operands()[i].shape.extent(own);
      }
    }
  }

  bool IsReduced(int axis) const { return reduced_ >> axis & 1; }

  int64_t Stride(int operand, int axis) const {
    const TensorDesc& tensor = context_.operands()[operand];
    const int own = OwnAxis(operand, axis);
    return own < 0 || tensor.shape.extent(own) == 1 ? 0 : tensor.strides[own];
  }

  int LargestOperand() const {
    int largest = 0;
    int64_t most = 0;
    for (int i = 0; i < std::ssize(context_.operands()); ++i) {
      int64_t distinct = 1;
      for (int axis = 0; axis < rank; ++axis) distinct *= Stride(i, axis) == 0 ? 1 : extents[axis];
      if (distinct > most) largest = i, most = distinct;
    }
    return largest;
  }

  int rank = 0;
  int64_t extents[kMaxRank];

 private:
  // Negative where the operand lacks the axis.
  int OwnAxis(int operand, int axis) const {
    const int own_rank = context_.operands()[operand].shape.rank();
    if (operand < std::ssize(context_.inputs()) || own_rank == rank)
      return axis - (rank - own_rank);
    return IsReduced(axis) ? -1 : axis - std::popcount(reduced_ & ((uint64_t{1} << axis) - 1));
  }

  const TilingContext& context_;
  const uint64_t reduced_;
};

// Writes the kept or the reduced loops. Returns how many, or -1 if `room` is too little.
int BuildGroup(const Axes& axes, bool reduced, int guide, int operand_count,
               const int64_t* position_strides, Loop* loops, int room) {
  // An axis along which the guide repeats itself goes last.
  const auto order = [&](int axis) { return static_cast<uint64_t>(axes.Stride(guide, axis) - 1); };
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
      loop.strides[i] = axes.Stride(i, axis);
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
  const int guide = axes.LargestOperand(), count = static_cast<int>(context.operands().size());
  data.kept_depth = BuildGroup(axes, /*reduced=*/false, guide, count, position_strides, data.loops,
                               ReductionTiling::kMaxLoops - 1);
  if (data.kept_depth < 0) return -1;
  data.reduced_depth =
      BuildGroup(axes, /*reduced=*/true, guide, count, position_strides,
                 data.loops + data.kept_depth, ReductionTiling::kMaxLoops - data.kept_depth);
  return data.reduced_depth < 0 ? -1 : guide;
}

}  // namespace opwright::ops
