#include "runtime/call.h"

#include "runtime/device.h"
#include "runtime/empty.h"
#include "runtime/launch.h"

namespace opwright::runtime {
namespace {

using metadef::DataType;

metadef::Attribute ToAttribute(const c10::IValue& value) {
  if (value.isNone()) return {};
  if (value.isBool()) return value.toBool();
  if (value.isInt()) return value.toInt();
  if (value.isSymInt()) return value.toSymInt().guard_int(__FILE__, __LINE__);
  if (value.isDouble()) return value.toDouble();
  if (value.isString()) return value.toStringRef();
  if (value.isIntList() || value.isSymIntList()) return value.toIntVector();
  TORCH_CHECK_NOT_IMPLEMENTED(false, "host logic cannot take an argument of type ",
                              value.tagKind());
}

// No kernel gets a number without a value.
void DescribeNumber(const c10::IValue& value, metadef::TensorDesc& desc) {
  desc.is_number = true;
  desc.has_value = value.isDouble() || value.isInt() || value.isBool();
  if (value.isDouble() || value.isSymFloat()) {
    desc.dtype = DataType::kFloat64;
    if (desc.has_value) desc.bits = std::bit_cast<int64_t>(value.toDouble());
  } else if (value.isInt() || value.isSymInt()) {
    desc.dtype = DataType::kInt64;
    if (desc.has_value) desc.bits = value.toInt();
  } else if (value.isBool()) {
    desc.dtype = DataType::kBool;
    desc.bits = value.toBool();
  } else {
    desc.dtype = DataType::kComplex128;
  }
}

}  // namespace

const at::Tensor Argument::kAbsent;

Call::Call(const metadef::OpDef& op) : op(op) {
  for (int i = 0; i < op.output_count(); ++i) new (&outputs.grow()) metadef::OutputDesc;
}

Call::Call(const metadef::OpDef& op, Arguments arguments, c10::ArrayRef<int> binding) : Call(op) {
  if (!binding.empty()) attributes.resize(op.signature()->attribute_names.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Argument& argument = arguments[i];
    if (binding.empty() ? argument.tensor != nullptr : binding[i] < 0) {
      AddInput(argument);
    } else {
      (binding.empty() ? attributes.emplace_back() : attributes[binding[i]]) =
          ToAttribute(argument.attribute);
    }
  }
}

Call::Call(const metadef::OpDef& op, Arguments inputs, Attributes given) : Call(op) {
  for (const Argument& input : inputs) AddInput(input);
  attributes.assign(given.begin(), given.end());
  if (const std::optional<metadef::Signature>& signature = op.signature()) {
    TORCH_CHECK_VALUE(tensors.size() == signature->input_count, op.name(), " takes ",
                      signature->input_count, " inputs, not ", tensors.size());
    attributes.resize(signature->attribute_names.size());
  }
}

void Call::AddInput(const Argument& argument) {
  if (argument.tensor != nullptr || argument.attribute.isNone()) {
    tensors.push_back(argument.tensor != nullptr ? argument.tensor : &Argument::kAbsent);
    Describe(*tensors[tensors.size() - 1], descs);
  } else {
    tensors.push_back(nullptr);
    DescribeNumber(argument.attribute, *new (&descs.grow()) metadef::TensorDesc);
  }
}

c10::Device Call::CommonDevice(Outputs given) const {
  std::optional<c10::Device> common;
  const auto add = [&](const at::Tensor& tensor) {
    TORCH_CHECK(common.value_or(tensor.device()) == tensor.device(),
                "Expected all tensors to be on the same device, but found at least two devices, ",
                *common, " and ", tensor.device(), "!");
    common = tensor.device();
  };
  for (const at::Tensor* input : tensors) {
    if (input != nullptr && input->defined() && !(input->is_cpu() && input->dim() == 0))
      add(*input);
  }
  for (const at::Tensor* output : given) add(*output);
  TORCH_CHECK(common.has_value() && common->type() == kDeviceType, "expected a tensor on ",
              kDeviceType);
  return *common;
}

c10::SmallVector<int64_t, 6> Call::StridesOf(int output) const {
  if (outputs[output].layout.empty()) return {};
  return DenseStrides(SizesOf(output), outputs[output].layout);
}

Tensors Call::Allocate(at::Tensor* results, c10::Device device) const {
  Tensors made;
  for (int i = 0; i < outputs.size(); ++i) {
    results[i] = Empty(SizesOf(i), StridesOf(i),
                       c10::TensorOptions(device).dtype(ToTorch(outputs[i].dtype)));
    made.push_back(&results[i]);
  }
  return made;
}

bool Call::Launch(Outputs given) {
  Tensors operands;
  TensorDescs described;
  for (int i = 0; i < tensors.size(); ++i) {
    if (context.hints.fixed_inputs >> i & 1) continue;
    operands.push_back(tensors[i]);
    described.push_back(descs[i]);
  }
  const int input_count = operands.size();
  for (const at::Tensor* output : given) {
    operands.push_back(output);
    Describe(*output, described);
  }
  return LaunchKernel(
      {op, context.compute_type, operands, described, input_count, attributes, context.hints});
}

}  // namespace opwright::runtime
