#include "ops/linalg/triangle/op_host/triangle.h"

namespace opwright::ops {
namespace {

using namespace metadef;

Status InferType(InferContext& context) { return InferSharedType(context, context.inputs); }

Status InferShape(InferContext& context) {
  const ShapeView shape = context.inputs[0].shape;
  if (shape.has_rank() && shape.rank() < 2) return Status::Error("expected matrices");
  context.outputs[0].shape = Shape(shape);
  return Status::Ok();
}

Verdict Tile(const TilingContext& context, Tiling& tiling) {
  const TensorDesc &in = context.inputs()[0], &out = context.outputs()[0];
  const auto axis_at = [&](int axis) -> TriangleTiling::Axis {
    return {in.shape.extent(axis), in.strides[axis], out.strides[axis]};
  };
  TriangleTiling& data = tiling.Emplace<TriangleTiling>();
  data.stack_rank = in.shape.rank() - 2;
  for (int axis = 0; axis < data.stack_rank; ++axis) data.stack[axis] = axis_at(axis);
  data.rows = axis_at(data.stack_rank);
  data.columns = axis_at(data.stack_rank + 1);
  data.row_count = CountOf(in, 0, data.stack_rank + 1);
  data.diagonal = std::clamp(std::get<int64_t>(context.attributes()[0]), -data.rows.extent,
                             data.columns.extent);
  const int64_t bytes = 2 * CountOf(in) * SizeOf(in.dtype);
  tiling.block_count = std::min(data.row_count, CoresFor(bytes, context.platform()));
  return Verdict::Capable();
}

}  // namespace

void DefineTriangle(OpDef& op) {
  op.SetInferDataType(InferType);
  op.SetInferShape(InferShape);
  op.templates().Add(kAnyArchitecture, 0, {"rows", Tile});
}

}  // namespace opwright::ops
