#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include "runtime/host_mirror.h"

namespace opwright::runtime {

// One call of an op's CPU kernel on device arguments.
class CpuCall {
 public:
  using ArgumentTest = bool (*)(const c10::Argument&);

  // Makes the call, which leaves the CPU's results on `stack`.
  CpuCall(const c10::OperatorHandle& op, ArgumentTest is_written, torch::jit::Stack* stack);

  // Updates the arguments that the kernel has written.
  void WriteBack();
  void MoveToDevice(c10::IValue& result);

 private:
  void MoveToCpu(const c10::Argument& argument, bool is_written, c10::IValue& value);
  void Join(c10::Device device);

  const c10::OperatorHandle op_;
  HostMirror mirror_;
  c10::SmallVector<at::Tensor, 4> written_;
  std::optional<c10::Device> device_;
  bool has_stray_cpu_tensor_ = false;
};

}  // namespace opwright::runtime
