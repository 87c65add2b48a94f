// The block cache, as PyTorch's allocator for the device.
#pragma once

#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/Storage.h>

namespace opwright::runtime {

// Allocates on the current device and stream.
c10::DeviceAllocator& TheAllocator();

// Makes the memory of a CPU storage a device's, without a copy. Only where the target is the host.
c10::DataPtr AdoptHostMemory(c10::Storage storage, c10::DeviceIndex device);

// Beyond this share of the device's memory, allocation fails.
void SetMemoryFraction(double fraction, c10::DeviceIndex device);

}  // namespace opwright::runtime
