#pragma once

#include <ATen/Dispatch.h>

#include <optional>

#include "runtime/host_mirror.h"

namespace opwright::library {

// Whether each element of an integer vector or scalar is `exempt`, or from zero up to `end`. The
// CPU raises at once for a bad index, so where memory is the device's own this waits for a copy.
inline bool AreInRange(const at::Tensor& indices, int64_t end,
                       std::optional<int64_t> exempt = std::nullopt) {
  if (indices.numel() == 0) return true;
  const at::Tensor host = runtime::HostMirror().View(indices);
  const int64_t count = host.numel(), stride = host.dim() == 0 ? 0 : host.stride(0);
  return AT_DISPATCH_INTEGRAL_TYPES(host.scalar_type(), "AreInRange", [&] {
    const scalar_t* values = host.const_data_ptr<scalar_t>();
    for (int64_t i = 0; i < count; ++i) {
      const int64_t index = values[i * stride];
      if ((index < 0 || index >= end) && index != exempt) return false;
    }
    return true;
  });
}

}  // namespace opwright::library
