#include "ops/nn/convolution/op_host/convolution.h"

namespace opwright::ops {
namespace {

using namespace metadef;

enum InputIndex { kInput, kWeight, kBias };

Status InferType(InferContext& context) { return InferSharedType(context, context.inputs); }

Status InferShape(InferContext& context) {
  const DimAlgebra& dims = context.dims;
  const ShapeView input = context.inputs[kInput].shape, weight = context.inputs[kWeight].shape;
  const bool transposed = std::get<bool>(context.attributes[kTransposed]);
  const int64_t groups = std::get<int64_t>(context.attributes[kGroups]);
  const auto mismatch = [&] {
    return Status::Error("cannot convolve ", dims.ToString(input), " with ", dims.ToString(weight));
  };
  if (input.rank() < 3 || input.rank() > 5 || weight.rank() != input.rank()) return mismatch();
  Dim from = weight[0], to = dims.Multiply(weight[1], groups);
  if (!transposed) std::swap(from, to);
  if (!dims.Unify(from, input[1])) return mismatch();

  Shape& shape = context.outputs[0].shape = {input[0], to};
  for (int axis = 2; axis < input.rank(); ++axis) {
    const auto get = [&](ConvolutionAttribute index) {
      return std::get<std::vector<int64_t>>(context.attributes[index]).at(axis - 2);
    };
    // In both directions, the padded image spans the strides between features and one window.
    const Dim window = dims.Add(dims.Multiply(dims.Subtract(weight[axis], 1), get(kDilation)),
                                1 + get(kOutputPadding));
    if (transposed) {
      if (get(kOutputPadding) >= std::max(get(kStride), get(kDilation))) {
        return Status::Error("the output padding must be less than the stride or the dilation");
      }
      const Dim strides = dims.Multiply(dims.Subtract(input[axis], 1), get(kStride));
      const Dim padded = dims.Add(strides, window);
      if (padded.is_concrete() && padded.code() <= 2 * get(kPadding)) return mismatch();
      shape.push_back(dims.Subtract(padded, 2 * get(kPadding)));
    } else {
      const Dim strides = dims.Subtract(dims.Add(input[axis], 2 * get(kPadding)), window);
      shape.push_back(dims.Add(dims.FloorDivide(strides, get(kStride)), 1));
    }
  }
  return Status::Ok();
}

Status InferLayout(InferContext& context) {
  InferConvolutionLayout(context, context.inputs.first(2));
  return Status::Ok();
}

}  // namespace

void InferConvolutionLayout(InferContext& context, std::span<const TensorDesc> operands) {
  const int rank = operands[0].shape.rank();
  if (std::ranges::all_of(operands, [&](const TensorDesc& operand) {
        return operand.strides == nullptr || IsPacked(operand, 0, rank);
      })) {
    return;
  }
  AxisOrder& layout = context.outputs[0].layout = {1};
  for (int axis = rank - 1; axis >= 2; --axis) layout.push_back(axis);
  layout.push_back(0);
}

}  // namespace opwright::ops

OPWRIGHT_DEFINE_OP(Convolution, op) {
  op.SetInferDataType(opwright::ops::InferType);
  op.SetInferShape(opwright::ops::InferShape);
  op.SetInferLayout(opwright::ops::InferLayout);
  opwright::ops::AddConvolutionTemplates(op);
}
