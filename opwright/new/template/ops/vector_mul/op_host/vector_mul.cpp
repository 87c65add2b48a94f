// The op's host logic: what its output is, and how a call is spread over the cores.
#include "metadef/loop_nest.h"
#include "metadef/op_def.h"
#include "ops/math/broadcast/op_host/broadcast_infer.h"
#include "ops/vector_mul/op_host/tiling_data.h"

using namespace opwright::metadef;

namespace {

static_assert(VECTOR_MUL_MAX_LOOPS >= LoopNest::kMaxDepth);

Verdict Tile(const TilingContext& context, Tiling& tiling) {
  LoopNest nest;
  if (!BuildLoopNest(context, nest)) return Verdict::Decline("there are too many dimensions");

  VectorMulTiling& data = tiling.Emplace<VectorMulTiling>();
  data.depth = nest.depth;
  for (int i = 0; i < nest.depth; ++i) {
    const auto& [extent, strides] = nest.loops[i];
    data.loops[i] = {extent, strides[0], strides[1], strides[2]};
  }
  data.elements = nest.ElementCount();
  const int64_t bytes = data.elements * nest.operand_count * SizeOf(context.compute_type());
  data.elements_per_block = CeilDiv(data.elements, CoresFor(bytes, context.platform()));
  tiling.block_count = CeilDiv(data.elements, data.elements_per_block);
  return Verdict::Capable();
}

TilingFields Describe(const Tiling& tiling) {
  const auto& data = tiling.As<VectorMulTiling>();
  return {{"loops", int64_t{data.depth}}, {"elements_per_block", data.elements_per_block}};
}

constexpr TilingTemplate kEvenRuns = {"even_runs", Tile, Describe};

}  // namespace

// PyTorch's broadcasting and type promotion.
OPWRIGHT_DEFINE_OP(VectorMul, op) { opwright::ops::SetElementwiseRules(op); }

OPWRIGHT_REGISTER_TILING(VectorMul, kAnyArchitecture, /*priority=*/0, kEvenRuns);
