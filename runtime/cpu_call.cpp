#include "runtime/cpu_call.h"

#include "runtime/device.h"
#include "runtime/generator.h"

namespace opwright::runtime {
namespace {

// Arguments that accelerators take on the CPU, whatever their size.
bool MayStayOnCpu(const c10::Argument& argument, bool is_list) {
  const std::string& name = argument.name();
  return (is_list && name == "indices") || name == "input_lengths" || name == "target_lengths";
}

bool IsGenerator(const c10::Argument& argument) {
  const auto* optional = argument.type()->castRaw<c10::OptionalType>();
  const c10::TypePtr& type = optional != nullptr ? optional->getElementType() : argument.type();
  return type->kind() == c10::TypeKind::GeneratorType;
}

// Replaces each tensor in `value`, leaving the caller's lists as they are.
template <class Convert>
void MapTensors(c10::IValue& value, const Convert& convert) {
  if (value.isTensor()) {
    if (value.toTensor().defined()) value = convert(value.toTensor());
  } else if (value.isList() && !value.isIntList()) {
    c10::impl::GenericList list = value.toList().copy();
    for (size_t i = 0; i < list.size(); ++i) {
      c10::IValue item = list.extract(i);
      MapTensors(item, convert);
      list.set(i, std::move(item));
    }
    value = std::move(list);
  }
}

}  // namespace

CpuCall::CpuCall(const c10::OperatorHandle& op, ArgumentTest is_written, torch::jit::Stack* stack)
    : op_(op) {
  const std::vector<c10::Argument>& arguments = op.schema().arguments();
  const std::span values = std::span(*stack).last(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i)
    MoveToCpu(arguments[i], is_written(arguments[i]), values[i]);
  device_.emplace(kDeviceType, IndexOf(device_.value_or(kDeviceType)));
  if (has_stray_cpu_tensor_) Join(c10::kCPU);
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (IsGenerator(arguments[i]))
      values[i] = CpuEngineOf(values[i].toOptional<at::Generator>(), *device_);
  }

  const c10::impl::ExcludeDispatchKeyGuard no_cpu_autocast(c10::DispatchKey::AutocastCPU);
  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), stack);
}

void CpuCall::WriteBack() {
  for (const at::Tensor& tensor : written_) mirror_.WriteBack(tensor);
}

void CpuCall::MoveToDevice(c10::IValue& result) {
  MapTensors(result, [&](const at::Tensor& tensor) { return mirror_.ToDevice(tensor, *device_); });
}

void CpuCall::MoveToCpu(const c10::Argument& argument, bool is_written, c10::IValue& value) {
  if (value.isDevice() && value.toDevice().type() == kDeviceType) {
    Join({kDeviceType, IndexOf(value.toDevice())});
    value = c10::Device(c10::kCPU);
  }
  MapTensors(value, [&, is_list = value.isList()](const at::Tensor& tensor) {
    if (tensor.is_cpu()) {
      has_stray_cpu_tensor_ |= is_written || (tensor.dim() > 0 && !MayStayOnCpu(argument, is_list));
      return tensor;
    }
    Join(tensor.device());
    if (is_written) written_.push_back(tensor);
    return mirror_.View(tensor);
  });
}

void CpuCall::Join(c10::Device device) {
  TORCH_CHECK(device_.value_or(device) == device,
              "Expected all tensors to be on the same device, but found at least two devices, ",
              *device_, " and ", device, "! (in ", op_.operator_name(), ")");
  device_ = device;
}

}  // namespace opwright::runtime
