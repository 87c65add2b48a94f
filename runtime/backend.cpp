#include "runtime/backend.h"

#include <ATen/detail/CUDAHooksInterface.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>

#include "runtime/allocator.h"
#include "runtime/collectives.h"
#include "runtime/device.h"
#include "runtime/empty.h"
#include "runtime/fallback.h"
#include "runtime/generator.h"
#include "runtime/host_memory.h"

namespace opwright::runtime {
namespace {

class Hooks final : public at::PrivateUse1HooksInterface {
 public:
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return deviceCount() > 0; }
  bool hasPrimaryContext(c10::DeviceIndex index) const override { return index < deviceCount(); }

  c10::DeviceIndex deviceCount() const override {
    return static_cast<c10::DeviceIndex>(TheTarget().DeviceCount());
  }
  c10::DeviceIndex getCurrentDevice() const override { return CurrentDevice(); }
  void setCurrentDevice(c10::DeviceIndex index) const override {
    SetCurrentDevice(IndexOf({kDeviceType, index}));
  }
  c10::DeviceIndex exchangeDevice(c10::DeviceIndex index) const override {
    const c10::DeviceIndex previous = CurrentDevice();
    setCurrentDevice(index);
    return previous;
  }
  c10::DeviceIndex maybeExchangeDevice(c10::DeviceIndex index) const override {
    return exchangeDevice(index);
  }

  const at::Generator& getDefaultGenerator(c10::DeviceIndex index) const override {
    return DefaultGenerator({kDeviceType, IndexOf({kDeviceType, index})});
  }
  at::Generator getNewGenerator(c10::DeviceIndex index) const override {
    return NewGenerator({kDeviceType, index});
  }

  // Where CUDA works too, `empty(pin_memory=True)` takes its memory from there and then asks us.
  bool isPinnedPtr(const void* address) const override {
    return IsPinned(address) || at::detail::getCUDAHooks().isPinnedPtr(address);
  }
  c10::Allocator* getPinnedMemoryAllocator() const override { return &PinnedAllocator(); }

  void resizePrivateUse1Bytes(const c10::Storage& storage, size_t bytes) const override {
    ResizeStorage(storage, bytes);
  }
};

}  // namespace

void InstallBackend() {
  c10::SetAllocator(kDeviceType, &TheAllocator());
  at::RegisterPrivateUse1HooksInterface(new Hooks);
  RouteCompositesToCpu();
  RouteCollectivesToGloo();
}

}  // namespace opwright::runtime
