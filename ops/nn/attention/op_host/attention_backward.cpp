#include "ops/nn/attention/op_host/attention.h"

namespace opwright::ops {
namespace {

using namespace metadef;
using enum AttentionTiling::OperandIndex;

Status InferShape(InferContext& context) {
  OPWRIGHT_RETURN_IF_ERROR(CheckAttentionShapes(context));
  const ShapeView query = context.inputs[kQuery].shape;
  for (const int index : {kOut, kLogSumExp, kGradOut}) {
    const ShapeView shape = context.inputs[index].shape;
    bool fits = shape.rank() == (index == kLogSumExp ? 3 : 4);
    for (int axis = 0; fits && axis < shape.rank(); ++axis) {
      Dim dim = shape[axis];
      fits = context.dims.Unify(dim, query[axis]);
    }
    if (!fits) return Status::Error(context.dims.ToString(shape), " does not fit the query");
  }
  for (const int index : {kQuery, kKey, kValue}) {
    context.outputs[index].shape = Shape(context.inputs[index].shape);
  }
  return Status::Ok();
}

// As on the CPU: the heads of a position lie together.
Status InferLayout(InferContext& context) {
  for (OutputDesc& output : context.outputs) output.layout = {3, 1, 2, 0};
  return Status::Ok();
}

// Every query of a group of heads adds to one key's gradient, so a block takes whole groups.
Verdict Tile(const TilingContext& context, Tiling& tiling) {
  AttentionTiling& data = tiling.Emplace<AttentionTiling>();
  DescribeAttention(context, data);
  const int64_t band = data.band_rows * (2 * data.keys + 2 * data.width + 1);
  ShareAttention(context, data.batch * data.key_heads, band + 2 * data.keys * data.width, tiling);
  return Verdict::Capable();
}

}  // namespace
}  // namespace opwright::ops

OPWRIGHT_DEFINE_OP(AttentionBackward, op) {
  using namespace opwright::ops;
  op.SetOutputCount(3);
  op.SetInferDataType(InferAttentionType);
  op.SetInferShape(InferShape);
  op.SetInferLayout(InferLayout);
  op.templates().Add(opwright::metadef::kAnyArchitecture, 0, {"bands", Tile, NameAttentionFields});
}
