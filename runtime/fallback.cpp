#include "runtime/fallback.h"

#include <ATen/EmptyTensor.h>
#include <torch/library.h>

#include "opwright/observe.h"
#include "runtime/cpu_call.h"
#include "runtime/device.h"
#include "runtime/fallback_count.h"

namespace opwright::runtime {
namespace {

using c10::DispatchKey;

bool IsWritten(const c10::Argument& argument) {
  // Batch norm's schemas do not admit that it updates these.
  return (argument.alias_info() != nullptr && argument.alias_info()->isWrite()) ||
         argument.name() == "running_mean" || argument.name() == "running_var";
}

void FallBack(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  OpHook* hook = GetOpHook();
  if (hook == nullptr || detail::InsideHook::active) return RunOnCpu(op, stack);
  const std::string name = c10::toString(op.operator_name());
  {
    const detail::InsideHook inside;
    hook->Before(name.c_str(), torch::jit::last(*stack, op.schema().arguments().size()));
  }
  const auto after = [&](c10::ArrayRef<c10::IValue> results, std::exception_ptr error) {
    const detail::InsideHook inside;
    hook->After(name.c_str(), results, error);
  };
  try {
    RunOnCpu(op, stack);
  } catch (...) {
    after({}, std::current_exception());
    throw;
  }
  after(torch::jit::last(*stack, op.schema().returns().size()), nullptr);
}

// A CPU tensor of the same shape and dtype, on one element unless the op writes it.
at::Tensor StandIn(const at::Tensor& tensor, bool is_written) {
  const c10::DimVector zeros(tensor.dim(), 0);
  const c10::IntArrayRef strides = is_written ? tensor.strides() : c10::IntArrayRef(zeros);
  return at::Tensor(at::detail::empty_strided_cpu(tensor.sizes(), strides, tensor.scalar_type()))
      .fill_(1);
}

// These composites pick a kernel by device type, from a table in which we are not.
constexpr std::string_view kDeviceBoundComposites[] = {
    "aten::conj_physical_",
    "aten::mode.values",
};

// An outside device's convolutions arrive as two ops that have no CPU kernel, and only raise.
void ConvolveOnCpu(const c10::OperatorHandle&, torch::jit::Stack* stack) {
  FallBack(FindOperator("aten::convolution"), stack);
}

void ConvolveBackwardOnCpu(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  constexpr int kBiasSizes = 3;
  stack->emplace(stack->end() - std::ssize(op.schema().arguments()) + kBiasSizes);
  FallBack(FindOperator("aten::convolution_backward"), stack);
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<FallBack>());
}

}  // namespace

c10::OperatorHandle FindOperator(std::string_view qualified_name) {
  const size_t dot = std::min(qualified_name.find('.'), qualified_name.size());
  const std::string name(qualified_name.substr(0, dot));
  const std::string overload(qualified_name.substr(std::min(dot + 1, qualified_name.size())));
  return c10::Dispatcher::singleton().findSchemaOrThrow(name.c_str(), overload.c_str());
}

void RunRefusedOnCpu(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  if (AreFallbacksForbidden() && op.hasComputedKernelForDispatchKey(DispatchKey::CPU)) {
    const std::vector<c10::Argument>& arguments = op.schema().arguments();
    torch::jit::Stack stand_ins = torch::jit::last(*stack, arguments.size()).vec();
    for (size_t i = 0; i < arguments.size(); ++i) {
      c10::IValue& value = stand_ins[i];
      if (!value.isTensor() || !value.toTensor().is_privateuseone()) continue;
      // The value of a number may be what is wrong.
      const at::Tensor tensor = value.toTensor();
      value = tensor.dim() == 0 ? tensor.cpu() : StandIn(tensor, IsWritten(arguments[i]));
    }
    op.redispatchBoxed(c10::DispatchKeySet(DispatchKey::CPU), &stand_ins);
  }
  RunOnCpu(op, stack);
}

void RunOnCpu(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  TORCH_CHECK_NOT_IMPLEMENTED(op.hasComputedKernelForDispatchKey(DispatchKey::CPU),
                              op.operator_name(), " has no ", kDeviceType,
                              " kernel for these arguments, and none on the CPU");
  const CountedFallback counted(op.operator_name());
  const size_t base = stack->size() - op.schema().arguments().size();
  try {
    CpuCall call(op, IsWritten, stack);
    call.WriteBack();
    for (size_t i = base; i < stack->size(); ++i) call.MoveToDevice((*stack)[i]);
  } catch (const c10::Error& error) {
    // Programs catch this type to retry with less, and the CPU's allocator has none of its own.
    TORCH_CHECK_WITH(OutOfMemoryError, error.msg().find("DefaultCPUAllocator") == std::string::npos,
                     kDeviceType, " is out of memory in ", op.operator_name(), ": ", error.msg());
    throw;
  }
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
    const std::string text = c10::toString(name);
    using torch::CppFunction;
    if (is_shadowed || std::ranges::count(kDeviceBoundComposites, text) > 0) {
      library.impl(text.c_str(), CppFunction::makeFromBoxedFunction<FallBack>());
    } else if (text == "aten::convolution_overrideable") {
      library.impl(text.c_str(), CppFunction::makeFromBoxedFunction<ConvolveOnCpu>());
    } else if (text == "aten::convolution_backward_overrideable") {
      library.impl(text.c_str(), CppFunction::makeFromBoxedFunction<ConvolveBackwardOnCpu>());
    }
  }
}

}  // namespace opwright::runtime
