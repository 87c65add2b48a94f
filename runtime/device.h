// The linked target, and each thread's current device and streams.
#pragma once

#include <c10/core/Device.h>
#include <c10/core/Storage.h>
#include <c10/core/Stream.h>

#include "metadef/target.h"

namespace opwright::runtime {

inline constexpr c10::DeviceType kDeviceType = c10::DeviceType::PrivateUse1;

metadef::Target& TheTarget();

// The index of one of our devices, checked; the current device's where it has none.
c10::DeviceIndex IndexOf(c10::Device device);

c10::DeviceIndex CurrentDevice();
void SetCurrentDevice(c10::DeviceIndex index);
metadef::Stream CurrentStream(c10::DeviceIndex index);
void SetCurrentStream(metadef::Stream stream);

inline metadef::Stream FromTorch(c10::Stream stream) {
  TORCH_CHECK(stream.id() >= 0 && stream.id() < metadef::kStreamsPerDevice,
              "no such stream: ", stream);
  return {IndexOf(stream.device()), static_cast<int>(stream.id())};
}
inline c10::Stream ToTorch(metadef::Stream stream) {
  const c10::Device device(kDeviceType, static_cast<c10::DeviceIndex>(stream.device));
  return c10::Stream(c10::Stream::UNSAFE, device, stream.id);
}

void Synchronize(metadef::Stream stream);
void SynchronizeDevice(c10::DeviceIndex index);

// Holds `storage` until the work now queued on `stream` is done.
void KeepAlive(metadef::Stream stream, c10::Storage storage);

}  // namespace opwright::runtime
