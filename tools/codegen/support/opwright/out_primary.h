// `use_out_as_primary`: outputs for an out kernel that has no meta of its own.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty_strided.h>

#include <array>

#include "opwright/devices.h"
#include "opwright/types.h"

namespace opwright {

// Asks an operator's Meta kernel what it returns. A guess from the first input's dtype would be
// wrong for comparisons, for indices and wherever types are promoted.
class OutputsOf {
 public:
  OutputsOf(const char* name, const char* overload)
      : functional_(c10::Dispatcher::singleton().findSchemaOrThrow(name, overload)) {}

  template <size_t N, class... Arguments>
  std::array<at::Tensor, N> Allocate(const Arguments&... arguments) const {
    const torch::jit::Stack results = Infer(arguments...);
    std::array<at::Tensor, N> outputs;
    for (size_t i = 0; i < N; ++i) {
      const at::Tensor& like = results[i].toTensor();
      // Without an index, this is the device that the wrapper's guard has made current.
      outputs[i] =
          at::empty_strided(like.sizes(), like.strides(), like.options().device(c10::kPrivateUse1));
    }
    return outputs;
  }

  template <class... Arguments>
  void CheckInPlace(const at::Tensor& self, const Arguments&... arguments) const {
    const at::Tensor result = Infer(arguments...)[0].toTensor();
    TORCH_CHECK(c10::canCast(result.scalar_type(), self.scalar_type()), "result type ",
                result.scalar_type(), " can't be cast to the desired output type ",
                self.scalar_type());
    TORCH_CHECK(result.sizes() == self.sizes(), "output with shape ", self.sizes(),
                " doesn't match the broadcast shape ", result.sizes());
  }

 private:
  template <class... Arguments>
  torch::jit::Stack Infer(const Arguments&... arguments) const {
    torch::jit::Stack stack{WithoutData(c10::IValue(arguments))...};
    functional_.callBoxed(stack);
    return stack;
  }

  // CPU tensors stay as they are: a wrapped Python number promotes differently from a tensor.
  static c10::IValue WithoutData(const c10::IValue& value) {
    if (value.isTensor() && value.toTensor().defined() && !value.toTensor().is_cpu()) {
      const at::Tensor& tensor = value.toTensor();
      return at::empty_strided(tensor.sizes(), tensor.strides(),
                               tensor.options().device(c10::kMeta));
    }
    if (!value.isList()) return value;
    c10::impl::GenericList list(value.toList().elementType());
    for (const c10::IValue& item : value.toListRef()) list.push_back(WithoutData(item));
    return list;
  }

  c10::OperatorHandle functional_;
};

}  // namespace opwright
