// What PyTorch generates for its own mutating operators, supplied for custom ones.
#pragma once

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/native/Resize.h>
#include <c10/core/GradMode.h>
#include <torch/library.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "opwright/types.h"

namespace opwright {
namespace detail {

inline bool IsWritten(const c10::Argument& argument) {
  return argument.alias_info() != nullptr && argument.alias_info()->isWrite();
}

inline void AppendTensors(const c10::IValue& value, std::vector<at::Tensor>& tensors) {
  if (value.isTensor()) {
    if (value.toTensor().defined()) tensors.push_back(value.toTensor());
  } else if (value.isList()) {
    for (const c10::IValue& item : value.toListRef()) AppendTensors(item, tensors);
  }
}

inline std::vector<at::Tensor> WrittenTensors(const c10::FunctionSchema& schema,
                                              const torch::jit::Stack& stack) {
  const auto values = torch::jit::last(stack, schema.arguments().size());
  std::vector<at::Tensor> written;
  for (size_t i = 0; i < values.size(); ++i) {
    if (IsWritten(schema.arguments()[i])) AppendTensors(values[i], written);
  }
  return written;
}

inline void RunAndCountVersions(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                                torch::jit::Stack* stack) {
  const std::vector<at::Tensor> written = WrittenTensors(op.schema(), *stack);
  {
    const at::AutoDispatchBelowADInplaceOrView below;
    op.redispatchBoxed(keys & c10::after_ADInplaceOrView_keyset, stack);
  }
  for (const at::Tensor& tensor : written) tensor.unsafeGetTensorImpl()->bump_version();
}

inline bool NeedsDerivative(c10::ArrayRef<c10::IValue> arguments) {
  std::vector<at::Tensor> tensors;
  for (const c10::IValue& value : arguments) AppendTensors(value, tensors);
  return std::any_of(tensors.begin(), tensors.end(), [](const at::Tensor& tensor) {
    return (tensor.requires_grad() && c10::GradMode::is_enabled()) || tensor._fw_grad(0).defined();
  });
}

// Runs an in-place or out variant as the functional variant and a copy.
class AsFunctional final : public c10::OperatorKernel {
 public:
  AsFunctional(const char* functional_name, bool for_autograd)
      : functional_name_(torch::jit::parseName(functional_name)), for_autograd_(for_autograd) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                  torch::jit::Stack* stack) {
    const c10::FunctionSchema& schema = op.schema();
    const auto arguments = torch::jit::last(*stack, schema.arguments().size());
    if (for_autograd_ && !NeedsDerivative(arguments)) {
      const at::AutoDispatchBelowAutograd below;
      op.redispatchBoxed(keys & c10::after_autograd_keyset, stack);
      return;
    }
    const bool is_out = schema.arguments().back().is_out();
    TORCH_CHECK(!(for_autograd_ && is_out), schema.name(),
                "(): functions with out=... arguments don't support automatic differentiation, "
                "but one of the arguments requires grad.");

    const std::vector<at::Tensor> written = WrittenTensors(schema, *stack);
    torch::jit::Stack call;
    for (size_t i = 0; i < arguments.size() - (is_out ? written.size() : 0); ++i) {
      // The derivative may need the values that the copy below overwrites.
      const bool keep = for_autograd_ && arguments[i].isTensor() &&
                        arguments[i].toTensor().is_alias_of(written[0]);
      call.push_back(keep ? c10::IValue(arguments[i].toTensor().clone()) : arguments[i]);
    }
    c10::Dispatcher::singleton()
        .findSchemaOrThrow(functional_name_.name.c_str(), functional_name_.overload_name.c_str())
        .callBoxed(call);

    torch::jit::drop(*stack, arguments.size());
    for (size_t i = 0; i < written.size(); ++i) {
      Store(call[i].toTensor(), written[i], is_out);
      stack->emplace_back(written[i]);
    }
  }

 private:
  static void Store(const at::Tensor& result, const at::Tensor& target, bool may_resize) {
    TORCH_CHECK(result.dtype() == target.dtype(), "Expected out tensor to have dtype ",
                result.dtype(), ", but got ", target.dtype(), " instead");
    if (may_resize) at::native::resize_output_symint(target, result.sym_sizes());
    TORCH_CHECK(result.sym_sizes() == target.sym_sizes(), "Bad in-place call: input tensor size ",
                target.sym_sizes(), " and output tensor size ", result.sym_sizes(),
                " should match");
    target.copy_(result);
  }

  c10::OperatorName functional_name_;
  bool for_autograd_;
};

}  // namespace detail

// Makes `name` bump the version of what it writes, so that autograd notices a stale saved tensor.
inline void CountVersions(torch::Library& library, const char* name) {
  library.impl(name, c10::DispatchKey::ADInplaceOrView,
               torch::CppFunction::makeFromBoxedFunction<&detail::RunAndCountVersions>());
}

// Gives an in-place or out variant the shapes, the traced form and the derivative of its
// functional variant.
inline void TraceAsFunctional(torch::Library& library, const char* name,
                              const char* functional_name) {
  using c10::DispatchKey;
  for (const auto key : {DispatchKey::Meta, DispatchKey::Functionalize, DispatchKey::Autograd}) {
    auto kernel =
        std::make_unique<detail::AsFunctional>(functional_name, key == DispatchKey::Autograd);
    library.impl(name, key, torch::CppFunction::makeFromBoxedFunctor(std::move(kernel)));
  }
}

}  // namespace opwright
