#include "runtime/fallback.h"

#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include "opwright/op_hook.h"
#include "runtime/device.h"
#include "runtime/fallback_count.h"
#include "runtime/generator.h"
#include "runtime/host_mirror.h"

namespace opwright::runtime {
namespace {

using c10::DispatchKey;

// Arguments that accelerators take on the CPU, whatever their size.
bool MayStayOnCpu(const c10::Argument& argument, bool is_in_list) {
  const std::string& name = argument.name();
  return (is_in_list && name == "indices") || name == "input_lengths" || name == "target_lengths";
}

bool IsWritten(const c10::Argument& argument) {
  // Batch norm's schemas do not admit that it updates these.
  return (argument.alias_info() != nullptr && argument.alias_info()->isWrite()) ||
         argument.name() == "running_mean" || argument.name() == "running_var";
}

bool IsGenerator(const c10::Argument& argument) {
  const auto* optional = argument.type()->castRaw<c10::OptionalType>();
  return (optional != nullptr ? optional->getElementType() : argument.type())->kind() ==
         c10::TypeKind::GeneratorType;
}

// Replaces each tensor in `value`, leaving the caller's lists as they are.
template <class Convert>
void MapTensors(c10::IValue& value, Convert convert) {
  if (value.isTensor()) {
    if (value.toTensor().defined()) value = convert(value.toTensor());
  } else if (value.isTensorList() || value.isOptionalTensorList()) {
    c10::impl::GenericList list = value.toList().copy();
    for (size_t i = 0; i < list.size(); ++i) {
      c10::IValue item = list.get(i);
      if (item.isTensor() && item.toTensor().defined()) list.set(i, convert(item.toTensor()));
    }
    value = std::move(list);
  }
}

// One call, moved to the CPU and back.
class CpuCall {
 public:
  explicit CpuCall(const c10::OperatorHandle& op) : op_(op) {}

  void Run(torch::jit::Stack* stack) {
    const std::vector<c10::Argument>& arguments = op_.schema().arguments();
    const size_t base = stack->size() - arguments.size();
    for (size_t i = 0; i < arguments.size(); ++i) MoveToCpu(arguments[i], (*stack)[base + i]);
    const c10::Device device(kDeviceType, IndexOf(device_.value_or(kDeviceType)));
    TORCH_CHECK(!has_stray_cpu_tensor_,
                "Expected all tensors to be on the same device, but found at least two devices, ",
                device, " and cpu! (in ", op_.operator_name(), ")");
    for (size_t i = 0; i < arguments.size(); ++i) {
      c10::IValue& value = (*stack)[base + i];
      if (IsGenerator(arguments[i])) value = CpuEngineOf(value.toOptional<at::Generator>(), device);
    }

    {
      const c10::impl::ExcludeDispatchKeyGuard no_cpu_autocast(DispatchKey::AutocastCPU);
      op_.redispatchBoxed(c10::DispatchKeySet(DispatchKey::CPU), stack);
    }

    const c10::DeviceGuard guard(device);
    for (const at::Tensor& tensor : written_) mirror_.WriteBack(tensor);
    for (size_t i = base; i < stack->size(); ++i) {
      MapTensors((*stack)[i],
                 [&](const at::Tensor& result) { return mirror_.ToDevice(result, device); });
    }
  }

 private:
  void MoveToCpu(const c10::Argument& argument, c10::IValue& value) {
    if (value.isDevice() && value.toDevice().type() == kDeviceType) {
      Join({kDeviceType, IndexOf(value.toDevice())});
      value = c10::Device(c10::kCPU);
    }
    MapTensors(value, [&, is_list = value.isList()](const at::Tensor& tensor) {
      if (tensor.is_cpu()) {
        has_stray_cpu_tensor_ |=
            IsWritten(argument) || (tensor.dim() > 0 && !MayStayOnCpu(argument, is_list));
        return tensor;
      }
      Join(tensor.device());
      if (IsWritten(argument)) written_.push_back(tensor);
      return mirror_.View(tensor);
    });
  }

  void Join(c10::Device device) {
    TORCH_CHECK(device_.value_or(device) == device,
                "Expected all tensors to be on the same device, but found at least two devices, ",
                *device_, " and ", device, "! (in ", op_.operator_name(), ")");
    device_ = device;
  }

  const c10::OperatorHandle& op_;
  HostMirror mirror_;
  c10::SmallVector<at::Tensor, 4> written_;
  std::optional<c10::Device> device_;
  bool has_stray_cpu_tensor_ = false;
};

void FallBack(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  OpHook* hook = GetOpHook();
  if (hook == nullptr) return RunOnCpu(op, stack);
  const std::string name = c10::toString(op.operator_name());
  hook->Before(name.c_str(), torch::jit::last(*stack, op.schema().arguments().size()));
  try {
    RunOnCpu(op, stack);
  } catch (...) {
    hook->After(name.c_str(), {}, std::current_exception());
    throw;
  }
  hook->After(name.c_str(), torch::jit::last(*stack, op.schema().returns().size()), nullptr);
}

// The CPU's convolution is chosen inside these composites, where no other device can reach it.
bool IsConvolution(const c10::OperatorName& op) {
  return op.overload_name.empty() &&
         (op.name == "aten::convolution" || op.name == "aten::_convolution" ||
          op.name == "aten::convolution_backward");
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<FallBack>());
}

}  // namespace

void RunOnCpu(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  TORCH_CHECK_NOT_IMPLEMENTED(op.hasComputedKernelForDispatchKey(DispatchKey::CPU),
                              op.operator_name(), " has no ", kDeviceType,
                              " kernel for these arguments, and none on the CPU");
  const CountedFallback counted(op.operator_name());
  CpuCall(op).Run(stack);
}

void RouteCompositesToCpu() {
  static auto& library = *new torch::Library(torch::Library::IMPL, "aten", DispatchKey::PrivateUse1,
                                             __FILE__, __LINE__);
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const std::optional<c10::OperatorHandle> op = dispatcher.findSchema(name);
    if (!op || name.getNamespace() != "aten" ||
        op->hasKernelForDispatchKey(DispatchKey::PrivateUse1))
      continue;
    // A structured op's composite is of another kind. It stays: it allocates on the device and
    // calls the out variant.
    const bool is_shadowed = op->hasKernelForDispatchKey(DispatchKey::CPU) &&
                             (op->hasKernelForDispatchKey(DispatchKey::CompositeExplicitAutograd) ||
                              op->hasKernelForDispatchKey(DispatchKey::CompositeImplicitAutograd));
    if (is_shadowed || IsConvolution(name)) {
      library.impl(c10::toString(name).c_str(),
                   torch::CppFunction::makeFromBoxedFunction<FallBack>());
    }
  }
}

}  // namespace opwright::runtime
