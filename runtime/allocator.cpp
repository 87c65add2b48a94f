#include "runtime/allocator.h"

#include <c10/core/AutogradState.h>

#include "runtime/block_cache.h"
#include "runtime/device.h"
#include "runtime/fork.h"

namespace opwright::runtime {
namespace {

using c10::CachingAllocator::format_size;

std::deque<BlockCache>& Caches() {
  static auto& caches = *[] {
    auto* made = new std::deque<BlockCache>;
    for (int device = 0; device < metadef::kMaxDevices; ++device) {
      HoldAcrossFork(made->emplace_back(TheTarget(), device).mutex());
    }
    return made;
  }();
  return caches;
}

BlockCache& CheckedCache(c10::DeviceIndex device) {
  return Caches()[IndexOf({kDeviceType, device})];
}

void TellProfiler(void* address, int64_t change, int device) {
  if (!c10::memoryProfilingEnabled()) return;
  const MemoryStats stats = Caches()[device].Stats();
  c10::reportMemoryUsageToProfiler(address, change, stats.allocated_bytes.current,
                                   stats.reserved_bytes.current,
                                   {kDeviceType, static_cast<c10::DeviceIndex>(device)});
}

[[noreturn]] void ThrowOutOfMemory(size_t bytes, c10::DeviceIndex device) {
  C10_THROW_ERROR(
      OutOfMemoryError,
      c10::str(c10::Device(kDeviceType, device), " is out of memory. Tried to allocate ",
               format_size(bytes), "; tensors hold ",
               format_size(Caches()[device].Stats().allocated_bytes.current), " of its ",
               format_size(TheTarget().GetMemoryInfo(device).total_bytes), "."));
}

void FreeBlock(void* context) {
  Block* block = static_cast<Block*>(context);
  const Block freed = *block;
  Caches()[freed.device].Free(block);
  TellProfiler(freed.address, -static_cast<int64_t>(freed.bytes), freed.device);
}

struct Adopted {
  c10::Storage storage;
  size_t bytes;
  c10::DeviceIndex device;
};

void FreeAdopted(void* context) {
  const std::unique_ptr<Adopted> adopted(static_cast<Adopted*>(context));
  Caches()[adopted->device].Disown(adopted->bytes);
}

void Report(const Gauge& gauge, c10::CachingAllocator::StatArray& stats) {
  auto& stat = stats[static_cast<size_t>(c10::CachingAllocator::StatType::AGGREGATE)];
  stat.current = gauge.current;
  stat.peak = gauge.peak;
  stat.allocated = gauge.added;
  stat.freed = gauge.removed;
}

class Allocator final : public c10::DeviceAllocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    const c10::Device device(kDeviceType, CurrentDevice());
    if (bytes == 0) return {nullptr, device};
    // Autograd would run this device's backward on a thread of its own, and that thread's second
    // OpenMP team would slow every parallel region in the process severalfold.
    if (is_host_) c10::AutogradState::get_tls_state().set_multithreading_enabled(false);

    Block* block = Caches()[device.index()].Allocate(bytes, CurrentStream(device.index()).id);
    if (block == nullptr) ThrowOutOfMemory(bytes, device.index());
    TellProfiler(block->address, static_cast<int64_t>(block->bytes), block->device);
    return {block->address, block, FreeBlock, device};
  }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    const metadef::Stream stream = CurrentStream(CurrentDevice());
    TheTarget().Copy(stream, to, from, bytes, metadef::CopyKind::kDeviceToDevice);
  }

  bool initialized() override { return true; }

  void emptyCache(c10::MempoolId_t) override {
    for (BlockCache& cache : Caches()) cache.Empty();
  }

  void recordStream(const c10::DataPtr& data, c10::Stream stream) override {
    Block* block = data.cast_context<Block>(FreeBlock);
    const metadef::Stream user = FromTorch(stream);
    // Another device reaches the block only through a copy, which this device's stream waits for.
    if (block != nullptr && block->device == user.device && !is_host_) {
      Caches()[block->device].RecordUse(block, user.id);
    }
  }

  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex device) override {
    const MemoryStats stats = CheckedCache(device).Stats();
    c10::CachingDeviceAllocator::DeviceStats result;
    Report(stats.blocks, result.allocation);
    Report(stats.blocks, result.active);
    Report(stats.segments, result.segment);
    Report(stats.allocated_bytes, result.allocated_bytes);
    Report(stats.allocated_bytes, result.active_bytes);
    Report(stats.reserved_bytes, result.reserved_bytes);
    result.num_alloc_retries = stats.retries;
    result.num_ooms = stats.failures;
    result.num_device_alloc = stats.segments.added;
    result.num_device_free = stats.segments.removed;
    return result;
  }

  void resetAccumulatedStats(c10::DeviceIndex device) override {
    CheckedCache(device).ResetTotals();
  }
  void resetPeakStats(c10::DeviceIndex device) override { CheckedCache(device).ResetPeaks(); }

  std::pair<size_t, size_t> getMemoryInfo(c10::DeviceIndex device) override {
    const metadef::MemoryInfo info = TheTarget().GetMemoryInfo(IndexOf({kDeviceType, device}));
    // The target does not know of adopted memory.
    const size_t reserved = CheckedCache(device).Stats().reserved_bytes.current;
    return {std::min(info.free_bytes, info.total_bytes - std::min(reserved, info.total_bytes)),
            info.total_bytes};
  }

 private:
  const bool is_host_ = TheTarget().IsHost();
};

}  // namespace

c10::DeviceAllocator& TheAllocator() {
  static auto& allocator = *new Allocator;
  return allocator;
}

c10::DataPtr AdoptHostMemory(c10::Storage storage, c10::DeviceIndex device) {
  const size_t bytes = storage.nbytes();
  if (!Caches()[device].Adopt(bytes)) ThrowOutOfMemory(bytes, device);
  void* address = storage.mutable_data();
  return {
      address, new Adopted{std::move(storage), bytes, device}, FreeAdopted, {kDeviceType, device}};
}

void SetMemoryFraction(double fraction, c10::DeviceIndex device) {
  TORCH_CHECK_VALUE(fraction >= 0 && fraction <= 1, "the fraction must be from 0 to 1, not ",
                    fraction);
  const double total = static_cast<double>(TheAllocator().getMemoryInfo(device).second);
  CheckedCache(device).SetLimit(static_cast<size_t>(fraction * total));
}

}  // namespace opwright::runtime
