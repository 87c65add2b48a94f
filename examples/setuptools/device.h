#pragma once

#include <ATen/core/Tensor.h>

namespace tiny {

// The same memory, as a CPU tensor.
at::Tensor OnCpu(const at::Tensor& tensor);

}  // namespace tiny
