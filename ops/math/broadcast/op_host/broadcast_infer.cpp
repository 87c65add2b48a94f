#include "ops/math/broadcast/op_host/broadcast_infer.h"

#include <algorithm>
#include <utility>

namespace opwright::ops {
namespace {

using namespace metadef;

// Widens `merged` to cover `dim`. False if they do not broadcast.
bool BroadcastDim(const DimAlgebra& dims, Dim& merged, Dim dim) {
  if (dims.IsEqual(dim, 1)) return true;
  if (dims.IsEqual(merged, 1)) {
    merged = dim;
    return true;
  }
  // An unknown size is 1 or equals the other, so the other stands either way.
  return dims.Unify(merged, dim);
}

// Widens `type` to hold `other` too. Either may be kUndefined.
Status Promote(DataType& type, DataType other) {
  if (other == DataType::kUndefined || other == type) return Status::Ok();
  const DataType both = type == DataType::kUndefined ? other : PromoteTypes(type, other);
  if (both == DataType::kUndefined) {
    return Status::Error(type, " and ", other, " have no common type");
  }
  type = both;
  return Status::Ok();
}

// Inputs that rank lower in promotion change the result only if they are of a higher kind.
Status PromoteWithLowerRank(DataType& type, DataType lower) {
  if (type == DataType::kUndefined || lower == DataType::kUndefined) return Promote(type, lower);
  // The unnamed types that take part in arithmetic are small floats.
  const auto kind = [](DataType of) {
    return KindOf(of) == TypeKind::kOther ? TypeKind::kFloat : KindOf(of);
  };
  if (kind(lower) <= kind(type)) return Status::Ok();
  if (kind(lower) != TypeKind::kComplex) return Promote(type, lower);
  // Their common type depends on the release of PyTorch, so the CPU's kernel decides.
  if (type == DataType::kBFloat16) return Status::Error("bfloat16 has no complex type here");
  type = kind(type) == TypeKind::kFloat ? ComplexOf(type) : lower;
  return Status::Ok();
}

Status PromoteAll(std::span<const TensorDesc> operands, DataType default_float, DataType& result) {
  DataType zero_dim = DataType::kUndefined, numbers = DataType::kUndefined;
  result = DataType::kUndefined;
  for (const TensorDesc& operand : operands) {
    DataType type = operand.dtype;
    if (operand.is_number && KindOf(type) == TypeKind::kFloat) type = default_float;
    if (operand.is_number && KindOf(type) == TypeKind::kComplex) type = ComplexOf(default_float);
    DataType& peers = operand.is_number ? numbers : operand.shape.rank() == 0 ? zero_dim : result;
    OPWRIGHT_RETURN_IF_ERROR(Promote(peers, type));
  }
  OPWRIGHT_RETURN_IF_ERROR(PromoteWithLowerRank(zero_dim, numbers));
  return PromoteWithLowerRank(result, zero_dim);
}

// The stride of `input` along the output's `axis`; zero where it has no say in the order.
int64_t StrideAlong(const TensorDesc& input, const Shape& output, int axis) {
  const int own_axis = axis - (output.rank() - input.shape.rank());
  if (own_axis < 0) return 0;
  const bool is_broadcast = input.shape[own_axis].code() == 1 && output[axis].code() != 1;
  return is_broadcast ? 0 : input.strides[own_axis];
}

// Negative if `a` varies faster than `b`, positive if slower, zero if no input tells.
int CompareAxes(std::span<const TensorDesc> inputs, const Shape& output, int a, int b) {
  for (const TensorDesc& input : inputs) {
    if (input.strides == nullptr) {
      if (std::min(a, b) < output.rank() - input.shape.rank()) continue;
      return b - a;
    }
    const int64_t stride_a = StrideAlong(input, output, a);
    const int64_t stride_b = StrideAlong(input, output, b);
    if (stride_a == 0 || stride_b == 0) continue;
    if (stride_a != stride_b) return stride_a < stride_b ? -1 : 1;
    if (output[b].is_concrete() && output[a].code() > output[b].code()) return 1;
  }
  return 0;
}

// Whether `input` has the output's shape and is contiguous, whatever its strides of size 1 say.
bool IsContiguousAs(const TensorDesc& input, const Shape& output) {
  if (input.shape.rank() != output.rank()) return false;
  int64_t expected = 1;
  for (int axis = output.rank() - 1; axis >= 0; --axis) {
    const int64_t extent = input.shape.extent(axis);
    if (extent != output[axis].code() || extent < 0) return false;
    if (extent != 1 && input.strides != nullptr && input.strides[axis] != expected) return false;
    expected *= extent;
  }
  return true;
}

}  // namespace

Status InferBroadcastShape(InferContext& context) {
  Shape& shape = context.outputs[0].shape;
  int rank = 0;
  bool has_rank = true;
  for (const TensorDesc& input : context.inputs) {
    rank = std::max(rank, input.shape.rank());
    has_rank &= input.shape.has_rank();
  }
  shape = Shape();
  for (int axis = 0; axis < rank; ++axis) shape.push_back(1);

  // Which input gave each axis its size, so that an error can name it.
  const TensorDesc* source[kMaxRank];
  for (const TensorDesc& input : context.inputs) {
    for (int own_axis = input.shape.rank() - 1, axis = rank - 1; own_axis >= 0;
         --own_axis, --axis) {
      Dim merged = shape[axis];
      if (!BroadcastDim(context.dims, merged, input.shape[own_axis])) {
        return Status::Error("shapes ", context.dims.ToString(source[axis]->shape), " and ",
                             context.dims.ToString(input.shape), " do not broadcast");
      }
      if (merged.code() != shape[axis].code()) source[axis] = &input;
      shape.set(axis, merged);
    }
  }
  if (!has_rank) shape = Shape::UnknownRank();
  for (OutputDesc& output : context.outputs.subspan(1)) output.shape = shape;
  return Status::Ok();
}

Status InferLayoutLikeInputs(InferContext& context) {
  const Shape& shape = context.outputs[0].shape;
  const auto is_contiguous = [&](const TensorDesc& input) {
    // PyTorch's iterator does not have these as operands.
    return input.has_value || input.dtype == DataType::kUndefined || IsContiguousAs(input, shape);
  };
  if (shape.rank() < 2 || std::ranges::all_of(context.inputs, is_contiguous)) return Status::Ok();

  // An insertion sort that steps over axes which no input orders, so that it agrees with PyTorch
  // where the order is only partial.
  AxisOrder order;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) order.push_back(static_cast<int8_t>(axis));
  for (int next = 1; next < order.size(); ++next) {
    for (int moving = next, other = next - 1; other >= 0; --other) {
      const int comparison = CompareAxes(context.inputs, shape, order[other], order[moving]);
      if (comparison < 0) break;
      if (comparison > 0) std::swap(order[other], order[std::exchange(moving, other)]);
    }
  }
  for (OutputDesc& output : context.outputs) output.layout = order;
  return Status::Ok();
}

Status InferPromotedType(InferContext& context, std::span<const TensorDesc> operands) {
  DataType type = operands[0].dtype;
  bool is_settled = true;
  for (const TensorDesc& operand : operands)
    is_settled &= operand.dtype == type && !operand.is_number;
  if (!is_settled) OPWRIGHT_RETURN_IF_ERROR(PromoteAll(operands, context.default_float, type));
  context.compute_type = type;
  for (OutputDesc& output : context.outputs) output.dtype = type;
  return Status::Ok();
}

void SetElementwiseRules(OpDef& op) {
  op.SetInferDataType(
      [](InferContext& context) { return InferPromotedType(context, context.inputs); });
  op.SetInferShape(InferBroadcastShape);
  op.SetInferLayout(InferLayoutLikeInputs);
}

}  // namespace opwright::ops
