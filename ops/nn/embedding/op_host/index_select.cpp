#include "metadef/op_def.h"
#include "ops/nn/embedding/op_host/embedding.h"

namespace opwright::ops {
namespace {

using namespace metadef;

enum InputIndex { kTable, kIndices };

Status InferType(InferContext& context) {
  return InferSharedType(context, context.inputs.first(1));
}

Status InferShape(InferContext& context) {
  OPWRIGHT_RETURN_IF_ERROR(CheckIndices(context.inputs[kIndices]));
  const int64_t axis = std::get<int64_t>(context.attributes[0]);
  Shape& shape = context.outputs[0].shape = Shape(context.inputs[kTable].shape);
  if (axis < 0 || axis >= shape.rank()) return Status::Error("the table has no axis ", axis);
  shape.set(axis, context.inputs[kIndices].shape[0]);
  return Status::Ok();
}

Verdict Tile(const TilingContext& context, Tiling& tiling) {
  const TensorDesc &table = context.inputs()[kTable], &indices = context.inputs()[kIndices];
  const int axis = std::get<int64_t>(context.attributes()[0]), rank = table.shape.rank();
  IndexSelectTiling& data = tiling.Emplace<IndexSelectTiling>();
  data.outer = CountOf(table, 0, axis);
  data.count = indices.shape.extent(0);
  data.inner = CountOf(table, axis + 1);
  data.index_stride = indices.strides[0];
  if (IsPacked(table, 0, rank)) {
    data.outer_stride = CountOf(table, axis);
    data.row_stride = data.inner;
    data.inner_stride = 1;
  } else if (rank <= 2) {
    data.outer_stride = table.strides[0];
    data.row_stride = table.strides[axis];
    data.inner_stride = table.strides[rank - 1];
  } else {
    return Verdict::Decline("the table has gaps or another order, in over two dimensions");
  }
  const int64_t rows = data.outer * data.count;
  const int64_t bytes = rows * (2 * data.inner * SizeOf(table.dtype) + SizeOf(indices.dtype));
  tiling.block_count = std::min(rows, CoresFor(bytes, context.platform()));
  return Verdict::Capable();
}

}  // namespace
}  // namespace opwright::ops

OPWRIGHT_DEFINE_OP(IndexSelect, op) {
  op.SetInferDataType(opwright::ops::InferType);
  op.SetInferShape(opwright::ops::InferShape);
  op.templates().Add(opwright::metadef::kAnyArchitecture, 0, {"rows", opwright::ops::Tile});
}
