#include "ops/nn/attention/op_host/attention.h"

#include <cmath>

namespace opwright::ops {
namespace {

using namespace metadef;
using enum AttentionTiling::OperandIndex;

enum AttributeIndex { kIsCausal, kScale };

// A lower band makes slow products. A higher one computes more scores that causality hides.
constexpr int64_t kLowestBand = 48;
constexpr int64_t kHighestBand = 192;

Status InferType(InferContext& context) {
  OPWRIGHT_RETURN_IF_ERROR(InferAttentionType(context));
  context.outputs[1].dtype = SumTypeOf(context.compute_type);
  return Status::Ok();
}

Status InferShape(InferContext& context) {
  OPWRIGHT_RETURN_IF_ERROR(CheckAttentionShapes(context));
  const ShapeView query = context.inputs[kQuery].shape;
  context.outputs[0].shape = Shape(query);
  context.outputs[1].shape = {query[0], query[1], query[2]};
  return Status::Ok();
}

// As on the CPU. The output lies as the query does, so that merging the heads is a view.
Status InferLayout(InferContext& context) {
  if (const int64_t* strides = context.inputs[kQuery].strides) {
    AxisOrder& order = context.outputs[0].layout = {3, 2, 1, 0};
    // A broadcast axis says nothing about order.
    if (std::count(strides, strides + 4, 0) == 0) {
      std::ranges::stable_sort(order, {}, [&](int axis) { return strides[axis]; });
    }
  }
  context.outputs[1].layout = {1, 2, 0};
  return Status::Ok();
}

Verdict Tile(const TilingContext& context, Tiling& tiling) {
  AttentionTiling& data = tiling.Emplace<AttentionTiling>();
  DescribeAttention(context, data);
  ShareAttention(context, data.batch * data.heads * data.Bands(),
                 data.band_rows * (data.keys + data.width + 2), tiling);
  return Verdict::Capable();
}

}  // namespace

Status InferAttentionType(InferContext& context) {
  OPWRIGHT_RETURN_IF_ERROR(InferSharedType(context, context.inputs.first(kMask)));
  const TensorDesc& mask = context.inputs[kMask];
  if (IsPresent(mask) && mask.dtype != context.compute_type && mask.dtype != DataType::kFloat32) {
    return Status::Error("the mask must be float32 or ", context.compute_type);
  }
  return Status::Ok();
}

Status CheckAttentionShapes(const InferContext& context) {
  const DimAlgebra& dims = context.dims;
  const ShapeView query = context.inputs[kQuery].shape, key = context.inputs[kKey].shape,
                  value = context.inputs[kValue].shape;
  const auto agree = [&](Dim a, Dim b) { return dims.Unify(a, b); };
  bool fits = query.rank() == 4 && key.rank() == 4 && value.rank() == 4;
  for (int axis = 0; fits && axis < 4; ++axis) fits = agree(key[axis], value[axis]);
  if (!fits || !agree(query[0], key[0]) || !agree(query[3], key[3]) || dims.IsEqual(key[1], 0) ||
      !agree(query[1], dims.Multiply(dims.FloorDivide(query[1], key[1]), key[1]))) {
    return Status::Error("the query ", dims.ToString(query), ", key ", dims.ToString(key),
                         " and value ", dims.ToString(value), " do not fit together");
  }
  const TensorDesc& mask = context.inputs[kMask];
  const Shape scores = {query[0], query[1], query[2], key[2]};
  if (IsPresent(mask) && !BroadcastsTo(dims, mask.shape, scores)) {
    return Status::Error("the mask does not broadcast to ", dims.ToString(scores));
  }
  return Status::Ok();
}

void DescribeAttention(const TilingContext& context, AttentionTiling& data) {
  const std::span<const TensorDesc> operands = context.operands();
  const ShapeView query = operands[kQuery].shape, key = operands[kKey].shape;
  data.batch = query.extent(0);
  data.heads = query.extent(1);
  data.key_heads = key.extent(1);
  data.queries = query.extent(2);
  data.keys = key.extent(2);
  data.width = query.extent(3);
  data.is_causal = std::get<bool>(context.attributes()[kIsCausal]);
  data.has_mask = IsPresent(operands[kMask]);
  const auto* scale = std::get_if<double>(&context.attributes()[kScale]);
  data.scale = scale != nullptr ? *scale : 1 / std::sqrt(data.width);
  for (size_t i = 0; i < operands.size(); ++i) data.strides[i] = StackStridesOf(operands[i]);
  StackStrides& sums = data.strides[kLogSumExp];
  sums = {sums.batch, sums.row, sums.column, 0};

  const int64_t row_bytes =
      std::max<int64_t>(data.keys, 1) * SizeOf(SumTypeOf(context.compute_type()));
  const int64_t fitting = context.platform().local_memory_bytes / row_bytes;
  const int64_t highest = data.is_causal ? std::min(kHighestBand, data.queries / 8) : kHighestBand;
  const int64_t rows = std::max(kLowestBand, std::min(fitting, highest));
  const int64_t queries = std::max<int64_t>(data.queries, 1);
  data.band_rows = CeilDiv(queries, CeilDiv(queries, rows));
}

void ShareAttention(const TilingContext& context, int64_t units, int64_t elements, Tiling& tiling) {
  const auto& data = tiling.As<AttentionTiling>();
  const int64_t element_bytes = SizeOf(SumTypeOf(context.compute_type()));
  const int64_t key_elements = data.batch * data.heads * data.keys * data.width;
  const int64_t cores = CoresForProducts(4.0 * key_elements * data.queries,
                                         2 * key_elements * element_bytes, context.platform());
  tiling.block_count = std::clamp<int64_t>(units, 1, cores);
  tiling.workspace_bytes = tiling.block_count * RoundUp(elements * element_bytes, 64);
}

TilingFields NameAttentionFields(const Tiling& tiling) {
  return {{"band_rows", tiling.As<AttentionTiling>().band_rows}};
}

}  // namespace opwright::ops

OPWRIGHT_DEFINE_OP(Attention, op) {
  using namespace opwright::ops;
  op.SetOutputCount(2);
  op.SetInferDataType(InferType);
  op.SetInferShape(InferShape);
  op.SetInferLayout(InferLayout);
  op.templates().Add(opwright::metadef::kAnyArchitecture, 0, {"bands", Tile, NameAttentionFields});
}
