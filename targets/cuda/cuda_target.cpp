// An NVIDIA GPU as a device, through the driver API alone.
#include "metadef/target.h"
#include "targets/cuda/card.h"
#include "targets/cuda/cuda_kernel.h"
#include "targets/cuda/pinned_ranges.h"

namespace opwright::cuda {
namespace {

using namespace metadef;

// A stream, with its card's context current for as long as this lives.
class OnStream {
 public:
  explicit OnStream(Stream stream)
      : card_(Card::At(stream.device)), current_(card_), handle_(card_.StreamFor(stream.id)) {}
  operator StreamHandle() const { return handle_; }

 private:
  Card& card_;
  const Card::Current current_;
  const StreamHandle handle_;
};

bool IsReady(Result result) {
  if (result != kNotReady) Check(result, "running queued work");
  return result == kSuccess;
}

class CudaEvent final : public Event {
 public:
  explicit CudaEvent(Stream stream) : stream_(stream) {
    const OnStream on(stream);
    Check(TheDriver().cuEventCreate(&event_, 0), "creating an event");
    Check(TheDriver().cuEventRecord(event_, on), "recording an event");
  }
  ~CudaEvent() override { TheDriver().cuEventDestroy_v2(event_); }

  bool IsDone() const override { return IsReady(TheDriver().cuEventQuery(event_)); }
  void Synchronize() const override {
    Check(TheDriver().cuEventSynchronize(event_), "running queued work");
    Card::At(stream_.device).faults().Raise(stream_.id);
  }
  void Block(Stream stream) const override {
    Check(TheDriver().cuStreamWaitEvent(OnStream(stream), event_, 0), "waiting for an event");
  }
  double MillisecondsSince(const Event& start) const override {
    float elapsed;
    Check(TheDriver().cuEventElapsedTime(&elapsed, static_cast<const CudaEvent&>(start).event_,
                                         event_),
          "timing events");
    return elapsed;
  }

 private:
  const Stream stream_;
  EventHandle event_;
};

class CudaTarget final : public Target {
 public:
  int DeviceCount() override { return std::min(TheDriver().device_count, kMaxDevices); }
  std::string WhyNoDevice() override { return TheDriver().problem; }
  Platform GetPlatform(int device) override { return Card::At(device).platform(); }
  bool IsHost() const override { return false; }

  void* Allocate(int device, size_t bytes) override {
    const Card::Current current(Card::At(device));
    void* address;
    const Result result = TheDriver().cuMemAlloc_v2(&address, bytes);
    if (result == kOutOfMemory) return nullptr;
    Check(result, "allocating");
    return address;
  }

  void Free(int device, void* address, size_t) override {
    const Card::Current current(Card::At(device));
    Check(TheDriver().cuCtxSynchronize(), "running queued work");
    Check(TheDriver().cuMemFree_v2(address), "freeing");
  }

  MemoryInfo GetMemoryInfo(int device) override {
    const Card::Current current(Card::At(device));
    MemoryInfo info;
    Check(TheDriver().cuMemGetInfo_v2(&info.free_bytes, &info.total_bytes), "reading free memory");
    return info;
  }

  void* MapHost(int device, void* host, size_t bytes) override {
    const Card::Current current(Card::At(device));
    pinned_.Add(static_cast<std::byte*>(host), static_cast<std::byte*>(host) + bytes);
    void* address;
    Check(TheDriver().cuMemHostGetDevicePointer_v2(&address, host, 0), "mapping host memory");
    return address;
  }

  void UnmapHost(int device, void* host, size_t bytes) override {
    const Card::Current current(Card::At(device));
    pinned_.Remove(static_cast<std::byte*>(host), static_cast<std::byte*>(host) + bytes);
  }

  // The addresses tell the driver the direction.
  void Copy(Stream stream, void* to, const void* from, size_t bytes, CopyKind) override {
    Check(TheDriver().cuMemcpyAsync(to, from, bytes, OnStream(stream)), "copying");
  }

  void Launch(Stream stream, const KernelCall& call) override {
    const OnStream on(stream);
    Card& card = Card::At(stream.device);
    const Queue queue = {stream.device, on, card.platform(),
                         card.faults().DeviceAddressFor(stream.id)};
    static_cast<const CudaKernel*>(call.kernel->handle)->launch(queue, call);
  }

  std::unique_ptr<Event> Record(Stream stream) override {
    return std::make_unique<CudaEvent>(stream);
  }
  bool IsIdle(Stream stream) override {
    return IsReady(TheDriver().cuStreamQuery(OnStream(stream)));
  }

  void Synchronize(int device) override {
    const Card::Current current(Card::At(device));
    Check(TheDriver().cuCtxSynchronize(), "running queued work");
    for (int id = 0; id < kStreamsPerDevice; ++id) Card::At(device).faults().Raise(id);
  }

 private:
  PinnedRanges pinned_;
};

}  // namespace
}  // namespace opwright::cuda

std::unique_ptr<opwright::metadef::Target> opwright::metadef::CreateTarget(HostThreads) {
  return std::make_unique<cuda::CudaTarget>();
}
