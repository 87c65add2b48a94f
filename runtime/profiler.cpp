// Lets torch.profiler time each op on the device, with a pair of events.
#include <c10/util/ApproximateClock.h>
#include <torch/csrc/profiler/stubs/base.h>

#include "runtime/device.h"

namespace opwright::runtime {
namespace {

using torch::profiler::impl::ProfilerVoidEventStub;

class Stubs final : public torch::profiler::impl::ProfilerStubs {
 public:
  bool enabled() const override { return true; }

  void record(c10::DeviceIndex* device, ProfilerVoidEventStub* event,
              int64_t* cpu_ns) const override {
    if (device != nullptr) *device = CurrentDevice();
    if (cpu_ns != nullptr) *cpu_ns = c10::getTime();
    *event = std::shared_ptr<metadef::Event>(TheTarget().Record(CurrentStream(CurrentDevice())));
  }

  // In microseconds.
  float elapsed(const ProfilerVoidEventStub* start,
                const ProfilerVoidEventStub* end) const override {
    const auto& first = *static_cast<const metadef::Event*>(start->get());
    const auto& second = *static_cast<const metadef::Event*>(end->get());
    first.Synchronize();
    second.Synchronize();
    return static_cast<float>(1000 * second.MillisecondsSince(first));
  }

  void onEachDevice(std::function<void(int)> visit) const override {
    for (int index = 0; index < TheTarget().DeviceCount(); ++index) visit(index);
  }
  void synchronize() const override { SynchronizeDevice(CurrentDevice()); }

  // Marks are for a vendor's own timeline tool, which the target interface has none of.
  void mark(const char*) const override {}
  void rangePush(const char*) const override {}
  void rangePop() const override {}
};

[[maybe_unused]] const bool kRegistered =
    (torch::profiler::impl::registerPrivateUse1Methods(new Stubs), true);

}  // namespace
}  // namespace opwright::runtime
