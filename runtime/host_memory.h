// Host memory that the device can reach: pinned, and mapped as device tensors.
#pragma once

#include <ATen/core/Tensor.h>

namespace opwright::runtime {

c10::Allocator& PinnedAllocator();
bool IsPinned(const void* address);

// A device tensor on the memory of a CPU tensor, which it keeps alive.
at::Tensor MapHost(const at::Tensor& host, c10::Device device);

void ReleaseMapping(void* context);

inline bool IsMapped(const c10::DataPtr& data) { return data.get_deleter() == ReleaseMapping; }

// The CPU tensor behind a mapped one.
at::Tensor HostSideOf(const at::Tensor& mapped);

}  // namespace opwright::runtime
