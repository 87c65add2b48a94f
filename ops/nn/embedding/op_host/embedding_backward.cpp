#include "metadef/op_def.h"
#include "ops/nn/embedding/op_host/embedding.h"

namespace opwright::ops {
namespace {

using namespace metadef;

enum InputIndex { kGrad, kIndices };
enum AttributeIndex { kTableRows, kPaddingRow, kScalesByCount };

Status InferType(InferContext& context) {
  return InferSharedType(context, context.inputs.first(1));
}

Status InferShape(InferContext& context) {
  OPWRIGHT_RETURN_IF_ERROR(CheckIndices(context.inputs[kIndices]));
  const ShapeView grad = context.inputs[kGrad].shape;
  const int64_t table_rows = std::get<int64_t>(context.attributes[kTableRows]);
  Dim count = context.inputs[kIndices].shape[0];
  if (grad.rank() != 2 || !context.dims.Unify(count, grad[0]) || table_rows < 0) {
    return Status::Error("the gradient must have a row for each index");
  }
  context.outputs[0].shape = {table_rows, grad[1]};
  return Status::Ok();
}

Verdict Tile(const TilingContext& context, Tiling& tiling) {
  const TensorDesc &grad = context.inputs()[kGrad], &table = context.outputs()[0];
  const auto& data = tiling.Emplace<EmbeddingBackwardTiling>() = {
      .count = grad.shape.extent(0),
      .width = grad.shape.extent(1),
      .table_rows = table.shape.extent(0),
      .padding_row = std::get<int64_t>(context.attributes()[kPaddingRow]),
      .scales_by_count = std::get<bool>(context.attributes()[kScalesByCount]),
      .grad = StackStridesOf(grad),
      .index_stride = context.inputs()[kIndices].strides[0]};
  const int64_t bytes = (CountOf(table) + 3 * CountOf(grad)) * SizeOf(table.dtype);
  tiling.block_count = std::min(data.table_rows, CoresFor(bytes, context.platform()));
  tiling.workspace_bytes = data.scales_by_count ? data.table_rows * sizeof(int64_t) : 0;
  return Verdict::Capable();
}

}  // namespace
}  // namespace opwright::ops

OPWRIGHT_DEFINE_OP(EmbeddingBackward, op) {
  op.SetInferDataType(opwright::ops::InferType);
  op.SetInferShape(opwright::ops::InferShape);
  op.templates().Add(opwright::metadef::kAnyArchitecture, 0, {"owned_rows", opwright::ops::Tile});
}
