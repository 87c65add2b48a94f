#include "ops/nn/nll_loss/op_host/nll_loss.h"

namespace opwright::ops {
namespace {

using namespace metadef;
using enum NllLossTiling::InputIndex;

enum AttributeIndex { kReduction, kIgnored };

Status InferType(InferContext& context) {
  InlineVector<TensorDesc, kMaxOperands> floats = {context.inputs[kScores]};
  for (const TensorDesc& input : context.inputs.subspan(kWeights)) floats.push_back(input);
  return InferSharedType(context, floats);
}

Verdict Tile(const TilingContext& context, Tiling& tiling) {
  const std::span<const TensorDesc> inputs = context.inputs();
  const TensorDesc &scores = inputs[kScores], &output = context.outputs()[0];
  const bool is_backward = inputs.size() > kGrad;
  const int rank = scores.shape.rank();
  const auto reduction =
      static_cast<NllLossTiling::Reduction>(std::get<int64_t>(context.attributes()[kReduction]));
  const auto& data = tiling.Emplace<NllLossTiling>() = {
      .rows = CountOf(scores, 0, rank - 1),
      .classes = scores.shape.extent(rank - 1),
      .ignored = std::get<int64_t>(context.attributes()[kIgnored]),
      .reduction = reduction,
      .has_weights = IsPresent(inputs[kWeights]),
      .has_total = reduction != NllLossTiling::kNone || rank == 1,
      .scores = StackStridesOf(is_backward ? output : scores),
      .target_stride = StackStridesOf(inputs[kTargets]).column,
      .weight_stride = StackStridesOf(inputs[kWeights]).column,
      .loss_stride = StackStridesOf(is_backward ? inputs[kGrad] : output).column};
  if (is_backward) {
    const int64_t cores = CoresFor(CountOf(output) * SizeOf(output.dtype), context.platform());
    tiling.block_count = std::min(data.rows, cores);
  }
  return Verdict::Capable();
}

}  // namespace

void DefineNllLoss(OpDef& op) {
  op.SetInferDataType(InferType);
  op.templates().Add(kAnyArchitecture, 0, {"rows", Tile});
}

}  // namespace opwright::ops

OPWRIGHT_DEFINE_OP(NllLoss, op) {
  op.SetOutputCount(2);
  opwright::ops::DefineNllLoss(op);
}
