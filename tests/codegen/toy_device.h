// The least that makes PrivateUse1 a device, as a vendor without Opwright's runtime would have.
// There are two of it, and their memory is the host's.
#pragma once

#include <ATen/core/ivalue.h>

#include <vector>

namespace toy {

c10::DeviceIndex CurrentDevice();

// Runs an aten op's CPU kernel on the memory of device tensors. It never resizes or restrides one,
// so an output that a wrapper has not prepared is an error.
void RunOnCpu(const char* name, const char* overload, std::vector<c10::IValue> arguments);

// The same memory as a CPU tensor.
at::Tensor OnCpu(const at::Tensor& tensor);

}  // namespace toy
