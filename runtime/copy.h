#pragma once

#include <ATen/core/Tensor.h>

namespace opwright::runtime {

// Copies within one device, or fills from a 0-dim CPU tensor, through Cast. It checks neither
// shapes nor overlap. False, with nothing done, where the target has no kernel for it.
[[nodiscard]] bool CopyByKernel(const at::Tensor& to, const at::Tensor& from);

}  // namespace opwright::runtime
