// Which device a call runs on, and whether its tensors agree.
#pragma once

#include <ATen/core/op_registration/adaption.h>
#include <c10/core/DeviceGuard.h>

#include <optional>
#include <type_traits>

#include "opwright/types.h"

namespace opwright {

// Visits each defined tensor in an argument: a tensor, or an optional or a list of them.
template <class Argument, class Visit>
void ForEachTensor(const Argument& argument, const Visit& visit) {
  if constexpr (std::is_same_v<Argument, at::Tensor>) {
    if (argument.defined()) visit(argument);
  } else if constexpr (requires { argument.has_value(); }) {
    if (argument.has_value()) ForEachTensor(*argument, visit);
  } else if constexpr (std::is_same_v<Argument, c10::List<std::optional<at::Tensor>>>) {
    for (size_t i = 0; i < argument.size(); ++i) ForEachTensor(argument.get(i), visit);
  } else {
    for (const at::Tensor& tensor : argument) ForEachTensor(tensor, visit);
  }
}

// Refuses, in PyTorch's words, a tensor on another device than the ones before it.
class SameDevice {
 public:
  explicit SameDevice(const char* op_name) : op_name_(op_name) {}

  SameDevice& AdmitCpuScalars() {
    admits_cpu_scalars_ = true;
    return *this;
  }

  template <class Argument>
  SameDevice& Check(const Argument& argument, const char* name) {
    ForEachTensor(argument, [&](const at::Tensor& tensor) {
      if (admits_cpu_scalars_ && tensor.is_cpu() && tensor.dim() == 0) return;
      c10::impl::check_and_update_common_device(device_, tensor, op_name_, name);
    });
    return *this;
  }

 private:
  const char* op_name_;
  bool admits_cpu_scalars_ = false;
  std::optional<c10::Device> device_;
};

// The first of the backend's devices among tensors and Device arguments. It is never the CPU,
// where a 0-dim operand may be.
template <class... Arguments>
std::optional<c10::Device> DeviceOf(const Arguments&... arguments) {
  std::optional<c10::Device> found;
  const auto consider = [&](std::optional<c10::Device> device) {
    if (!found && device && device->is_privateuseone()) found = device;
  };
  const auto search = [&]<class Argument>(const Argument& argument) {
    if constexpr (std::is_convertible_v<Argument, std::optional<c10::Device>>) {
      consider(argument);
    } else {
      ForEachTensor(argument, [&](const at::Tensor& tensor) { consider(tensor.device()); });
    }
  };
  (search(arguments), ...);
  return found;
}

}  // namespace opwright
