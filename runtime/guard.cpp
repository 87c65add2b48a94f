// Devices, streams and events, as c10 asks for them.
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <atomic>

#include "runtime/allocator.h"
#include "runtime/device.h"

namespace opwright::runtime {
namespace {

const metadef::Event& AsEvent(void* event) { return *static_cast<metadef::Event*>(event); }

class Guard final : public c10::impl::DeviceGuardImplInterface {
 public:
  c10::DeviceType type() const override { return kDeviceType; }
  c10::DeviceIndex deviceCount() const noexcept override {
    return static_cast<c10::DeviceIndex>(TheTarget().DeviceCount());
  }

  c10::Device getDevice() const override { return {kDeviceType, CurrentDevice()}; }
  void setDevice(c10::Device device) const override { SetCurrentDevice(IndexOf(device)); }
  void uncheckedSetDevice(c10::Device device) const noexcept override {
    if (device.has_index()) SetCurrentDevice(device.index());
  }
  c10::Device exchangeDevice(c10::Device device) const override {
    const c10::Device previous = getDevice();
    if (device != previous) setDevice(device);
    return previous;
  }
  void synchronizeDevice(c10::DeviceIndex index) const override {
    SynchronizeDevice(IndexOf({kDeviceType, index}));
  }

  c10::Stream getStream(c10::Device device) const override {
    return ToTorch(CurrentStream(IndexOf(device)));
  }
  c10::Stream getDefaultStream(c10::Device device) const override {
    return ToTorch({IndexOf(device), 0});
  }
  c10::Stream getStreamFromGlobalPool(c10::Device device, bool) const override {
    return getNewStream(device, 0);
  }
  // In turn from a fixed set, as CUDA's are.
  c10::Stream getNewStream(c10::Device device, int) const override {
    static std::atomic<uint32_t> handed_out[metadef::kMaxDevices];
    const int index = IndexOf(device);
    return ToTorch(
        {index, 1 + static_cast<int>(handed_out[index]++ % (metadef::kStreamsPerDevice - 1))});
  }
  c10::Stream exchangeStream(c10::Stream stream) const override {
    const c10::Stream previous = getStream(stream.device());
    SetCurrentStream(FromTorch(stream));
    return previous;
  }
  bool queryStream(const c10::Stream& stream) const override {
    return TheTarget().IsIdle(FromTorch(stream));
  }
  void synchronizeStream(const c10::Stream& stream) const override {
    Synchronize(FromTorch(stream));
  }
  void recordDataPtrOnStream(const c10::DataPtr& data, const c10::Stream& stream) const override {
    TheAllocator().recordStream(data, stream);
  }

  void record(void** event, const c10::Stream& stream, c10::DeviceIndex index,
              c10::EventFlag) const override {
    std::unique_ptr<metadef::Event> recorded = TheTarget().Record(FromTorch(stream));
    destroyEvent(std::exchange(*event, recorded.release()), index);
  }
  void destroyEvent(void* event, c10::DeviceIndex) const noexcept override {
    delete static_cast<metadef::Event*>(event);
  }
  void block(void* event, const c10::Stream& stream) const override {
    if (event != nullptr) AsEvent(event).Block(FromTorch(stream));
  }
  bool queryEvent(void* event) const override {
    return event == nullptr || AsEvent(event).IsDone();
  }
  void synchronizeEvent(void* event) const override {
    if (event != nullptr) AsEvent(event).Synchronize();
  }
  double elapsedTime(void* start, void* end, c10::DeviceIndex) const override {
    TORCH_CHECK(start != nullptr && end != nullptr && queryEvent(start) && queryEvent(end),
                "Both events must be completed before calculating elapsed time.");
    return AsEvent(end).MillisecondsSince(AsEvent(start));
  }
};

C10_REGISTER_GUARD_IMPL(PrivateUse1, Guard);

}  // namespace
}  // namespace opwright::runtime
