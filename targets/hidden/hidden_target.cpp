// A stand-in for a chip, for tests. Its addresses fault if the host follows them, its streams run
// late on other threads, and its figures are unlike the CPU's. It borrows the host's kernels.
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <vector>

#include "metadef/target.h"
#include "targets/hidden/queue.h"
#include "targets/host/host_kernel.h"
#include "targets/host/isa.h"

namespace opwright::hidden {
namespace {

using namespace metadef;
using Clock = std::chrono::steady_clock;

constexpr int kDeviceCount = 2;
constexpr size_t kMemoryBytes = size_t{12} << 30;

// A device's address is the host's with the device's number, plus one, in bits that no valid
// pointer sets.
constexpr int kTagShift = 57;

void* Hide(int device, void* host) {
  return reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(host) | uintptr_t(device + 1)
                                                                         << kTagShift);
}

// A negative `device` accepts any device's memory.
void* Reveal(int device, const void* address) {
  const uintptr_t bits = reinterpret_cast<uintptr_t>(address);
  const int owner = static_cast<int>(bits >> kTagShift) - 1;
  if (owner < 0 || (device >= 0 && owner != device)) {
    throw std::logic_error("the device was handed memory that is not its own");
  }
  return reinterpret_cast<void*>(bits & ((uintptr_t{1} << kTagShift) - 1));
}

Queue& QueueOf(Stream stream) {
  static const pid_t owner = getpid();
  static auto* const queues = new Queue[kDeviceCount][kStreamsPerDevice];
  if (getpid() != owner) throw std::runtime_error("this device cannot be used after a fork");
  return queues[stream.device][stream.id];
}

class HiddenEvent final : public Event {
 public:
  explicit HiddenEvent(Stream stream)
      : stream_(stream), task_(QueueOf(stream).Push([time = time_] { *time = Clock::now(); })) {}

  bool IsDone() const override { return QueueOf(stream_).IsDone(task_); }
  void Synchronize() const override { QueueOf(stream_).WaitFor(task_); }
  void Block(Stream stream) const override {
    QueueOf(stream).Push([&queue = QueueOf(stream_), task = task_] { queue.WaitFor(task); });
  }
  double MillisecondsSince(const Event& start) const override {
    const auto elapsed = *time_ - *static_cast<const HiddenEvent&>(start).time_;
    return std::chrono::duration<double, std::milli>(elapsed).count();
  }

 private:
  const std::shared_ptr<Clock::time_point> time_ = std::make_shared<Clock::time_point>();
  const Stream stream_;
  const int64_t task_;
};

class HiddenTarget final : public Target {
 public:
  int DeviceCount() override { return kDeviceCount; }
  bool IsHost() const override { return false; }

  Platform GetPlatform(int) override {
    return {.architecture = "hidden",
            .core_count = 5,
            .threads_per_core = 24,
            .vector_bytes = 16,
            .local_memory_bytes = 16 << 10,
            .min_block_bytes = 512};
  }

  void* Allocate(int device, size_t bytes) override {
    void* host =
        bytes <= GetMemoryInfo(device).free_bytes ? std::aligned_alloc(256, bytes) : nullptr;
    if (host == nullptr) return nullptr;
    allocated_bytes_[device] += bytes;
    return Hide(device, host);
  }

  void Free(int device, void* address, size_t bytes) override {
    Synchronize(device);
    std::free(Reveal(device, address));
    allocated_bytes_[device] -= bytes;
  }

  MemoryInfo GetMemoryInfo(int device) override {
    return {kMemoryBytes - std::min<size_t>(kMemoryBytes, allocated_bytes_[device]), kMemoryBytes};
  }

  void* MapHost(int device, void* host, size_t) override { return Hide(device, host); }
  void UnmapHost(int, void*, size_t) override {}

  void Copy(Stream stream, void* to, const void* from, size_t bytes, CopyKind kind) override {
    if (kind != CopyKind::kDeviceToHost) to = Reveal(-1, to);
    if (kind != CopyKind::kHostToDevice) from = Reveal(-1, from);
    QueueOf(stream).Push([=] { std::memmove(to, from, bytes); });
  }

  void Launch(Stream stream, const KernelCall& call) override {
    std::vector<Operand> operands(call.operands.begin(), call.operands.end());
    for (Operand& operand : operands) {
      if (operand.address != nullptr) operand.address = Reveal(stream.device, operand.address);
    }
    void* workspace = call.workspace == nullptr ? nullptr : Reveal(stream.device, call.workspace);
    QueueOf(stream).Push([kernel = call.kernel, operands, inputs = call.input_count,
                          tiling = *call.tiling, workspace] {
      const KernelCall call = {kernel, operands, inputs, &tiling, workspace};
      const auto& code = *static_cast<const host::HostKernel*>(kernel->handle);
      for (int64_t phase = 0, count = code.PhaseCount(call); phase < count; ++phase) {
        // Backwards, since nothing may depend on the blocks' order.
        for (int64_t block = tiling.block_count - 1; block >= 0; --block) {
          code.run_block(call, phase * tiling.block_count + block);
        }
      }
    });
  }

  std::unique_ptr<Event> Record(Stream stream) override {
    return std::make_unique<HiddenEvent>(stream);
  }

  bool IsIdle(Stream stream) override {
    return QueueOf(stream).IsDone(QueueOf(stream).LastPushed());
  }

  void Synchronize(int device) override {
    for (int id = 0; id < kStreamsPerDevice; ++id) {
      Queue& queue = QueueOf({device, id});
      queue.WaitFor(queue.LastPushed());
    }
  }

 private:
  std::atomic<size_t> allocated_bytes_[kDeviceCount] = {};
};

}  // namespace
}  // namespace opwright::hidden

std::unique_ptr<opwright::metadef::Target> opwright::metadef::CreateTarget(HostThreads) {
  host::ActiveIsa();  // A bad OPWRIGHT_ISA must fail here, not on a stream's thread.
  return std::make_unique<hidden::HiddenTarget>();
}
