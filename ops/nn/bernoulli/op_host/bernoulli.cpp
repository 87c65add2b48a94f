#include "ops/nn/bernoulli/op_host/bernoulli.h"

#include <cmath>

#include "metadef/op_def.h"
#include "ops/linalg/common/operands.h"

namespace opwright::ops {
namespace {

using namespace metadef;

enum AttributeIndex { kProbability, kWords, kUsed };

Status InferType(InferContext& context) { return InferSharedType(context, context.inputs); }

Verdict Tile(const TilingContext& context, Tiling& tiling) {
  const std::span<const Attribute> attributes = context.attributes();
  const auto& words = std::get<std::vector<int64_t>>(attributes[kWords]);
  BernoulliTiling& data = tiling.Emplace<BernoulliTiling>();
  data.count = CountOf(context.outputs()[0]);
  data.threshold =
      std::ceil(std::ldexp(std::get<double>(attributes[kProbability]), Twister::kDrawBits));
  std::copy_n(words.begin(), Twister::kWords, data.twister.words);
  data.twister.used = std::get<int64_t>(attributes[kUsed]);
  // A block must skip all earlier blocks' draws, so more than a few gain nothing.
  tiling.block_count = std::min<int64_t>(4, CoresFor(16 * data.count, context.platform()));
  return Verdict::Capable();
}

}  // namespace
}  // namespace opwright::ops

OPWRIGHT_DEFINE_OP(Bernoulli, op) {
  op.SetInferDataType(opwright::ops::InferType);
  op.templates().Add(opwright::metadef::kAnyArchitecture, 0, {"stream", opwright::ops::Tile});
}
