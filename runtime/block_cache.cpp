#include "runtime/block_cache.h"

#include <utility>

namespace opwright::runtime {
namespace {

// Small blocks have segments of their own, so that a long-lived one cannot pin a large segment.
constexpr size_t kLargestSmallBlock = 256 << 10;
constexpr size_t kSegmentGranule = 2 << 20;
// Nor is a large block cut from a piece this many times its size.
constexpr size_t kWorstFit = 16;
// Growing drops unused segments once more than a quarter above the high-water mark, and this
// much, is reserved.
constexpr int64_t kFreeAllowance = 32 << 20;
constexpr size_t kImpossibleBytes = size_t{1} << 60;

size_t RoundUp(size_t bytes, size_t multiple) {
  return (bytes + multiple - 1) / multiple * multiple;
}

}  // namespace

Block* BlockCache::Allocate(size_t bytes, int stream) {
  bytes = RoundUp(std::clamp<size_t>(bytes, 1, kImpossibleBytes), FreeList::kGranule);
  const std::lock_guard lock(mutex_);
  if (!delayed_.empty()) RecycleDelayed(/*waits=*/false);

  Block** parked = ParkingFor(bytes, stream);
  Block* block = parked != nullptr ? std::exchange(*parked, nullptr) : nullptr;
  if (block == nullptr) block = Carve(bytes, stream);
  if (block == nullptr) {
    ++stats_.failures;
    return nullptr;
  }
  stats_.blocks.Add(1);
  stats_.allocated_bytes.Add(block->bytes);
  high_water_ = std::max(high_water_, stats_.allocated_bytes.current);
  return block;
}

void BlockCache::Free(Block* block) {
  const std::lock_guard lock(mutex_);
  stats_.blocks.Remove(1);
  stats_.allocated_bytes.Remove(block->bytes);
  if (block->other_streams == 0) {
    if (Block** parked = ParkingFor(block->bytes, block->stream)) std::swap(*parked, block);
    if (block != nullptr) Recycle(block);
    return;
  }
  try {
    Delayed delayed = {block, {}};
    for (; block->other_streams != 0; block->other_streams &= block->other_streams - 1) {
      delayed.events.push_back(target_.Record({device_, std::countr_zero(block->other_streams)}));
    }
    delayed_.push_back(std::move(delayed));
  } catch (const std::exception&) {
    // A deleter cannot throw. The device is lost, as after a fork, and the block with it.
  }
}

void BlockCache::RecordUse(Block* block, int stream) {
  const std::lock_guard lock(mutex_);
  if (stream != block->stream) block->other_streams |= uint32_t{1} << stream;
}

bool BlockCache::Adopt(size_t bytes) {
  const std::lock_guard lock(mutex_);
  if (!IsWithinLimit(bytes)) ReleaseSegments(0);
  if (!IsWithinLimit(bytes)) {
    ++stats_.failures;
    return false;
  }
  stats_.blocks.Add(1);
  stats_.allocated_bytes.Add(bytes);
  stats_.reserved_bytes.Add(bytes);
  high_water_ = std::max(high_water_, stats_.allocated_bytes.current);
  return true;
}

void BlockCache::Disown(size_t bytes) {
  const std::lock_guard lock(mutex_);
  stats_.blocks.Remove(1);
  stats_.allocated_bytes.Remove(bytes);
  stats_.reserved_bytes.Remove(bytes);
}

void BlockCache::Empty() {
  const std::lock_guard lock(mutex_);
  RecycleDelayed(/*waits=*/true);
  ReleaseSegments(0);
  high_water_ = stats_.allocated_bytes.current;
}

void BlockCache::SetLimit(size_t bytes) {
  const std::lock_guard lock(mutex_);
  limit_ = bytes;
  if (!IsWithinLimit(0)) ReleaseSegments(0);
}

MemoryStats BlockCache::Stats() {
  const std::lock_guard lock(mutex_);
  return stats_;
}

void BlockCache::ResetPeaks() {
  const std::lock_guard lock(mutex_);
  for (Gauge* gauge :
       {&stats_.blocks, &stats_.allocated_bytes, &stats_.segments, &stats_.reserved_bytes}) {
    gauge->peak = gauge->current;
  }
}

void BlockCache::ResetTotals() {
  const std::lock_guard lock(mutex_);
  for (Gauge* gauge :
       {&stats_.blocks, &stats_.allocated_bytes, &stats_.segments, &stats_.reserved_bytes}) {
    gauge->added = gauge->removed = 0;
  }
  stats_.retries = stats_.failures = 0;
}

Block** BlockCache::ParkingFor(size_t bytes, int stream) {
  const size_t index = bytes / FreeList::kGranule - 1;
  return stream == 0 && index < std::size(parked_) ? &parked_[index] : nullptr;
}

Block* BlockCache::Carve(size_t bytes, int stream) {
  FreeList& list = ListFor(bytes, stream);
  Block* block = list.Find(bytes);
  if (block != nullptr && block->bytes / kWorstFit <= std::max(bytes, kSegmentGranule)) {
    list.Remove(block);
  } else {
    block = Grow(bytes, list, stream);
  }
  if (block != nullptr) Split(block, bytes);
  return block;
}

FreeList& BlockCache::ListFor(size_t bytes, int stream) {
  std::unique_ptr<FreeList>& list = lists_[stream][bytes > kLargestSmallBlock];
  if (list == nullptr) list = std::make_unique<FreeList>();
  return *list;
}

bool BlockCache::IsWithinLimit(size_t more) const {
  return stats_.reserved_bytes.current + more <= limit_;
}

Block* BlockCache::Grow(size_t bytes, FreeList& list, int stream) {
  const size_t segment_bytes = RoundUp(bytes, kSegmentGranule);
  const int64_t needed = std::max<int64_t>(high_water_, stats_.allocated_bytes.current + bytes);
  ReleaseSegments(needed + needed / 4 + kFreeAllowance - segment_bytes);

  const auto ask = [&] {
    return IsWithinLimit(segment_bytes) ? target_.Allocate(device_, segment_bytes) : nullptr;
  };
  void* address = ask();
  if (address == nullptr) {
    ++stats_.retries;
    RecycleDelayed(/*waits=*/true);
    ReleaseSegments(0);
    if (Block* any_fit = list.Find(bytes)) {
      list.Remove(any_fit);
      return any_fit;
    }
    if (address = ask(); address == nullptr) return nullptr;
  }
  stats_.segments.Add(1);
  stats_.reserved_bytes.Add(segment_bytes);
  return NewBlock({static_cast<std::byte*>(address), segment_bytes, &list, device_, stream});
}

void BlockCache::Split(Block* block, size_t bytes) {
  if (block->bytes == bytes) return;
  Block* rest = NewBlock({block->address + bytes, block->bytes - bytes, block->home, device_,
                          block->stream, block, block->after});
  if (block->after != nullptr) block->after->before = rest;
  block->after = rest;
  block->bytes = bytes;
  block->home->Insert(rest);
}

void BlockCache::Recycle(Block* block) {
  const auto absorb_next = [&](Block* first) {
    Block* second = first->after;
    first->bytes += second->bytes;
    first->after = second->after;
    if (first->after != nullptr) first->after->before = first;
    spare_records_.push_back(second);
  };
  if (block->after != nullptr && block->after->is_free) {
    block->home->Remove(block->after);
    absorb_next(block);
  }
  if (block->before != nullptr && block->before->is_free) {
    block = block->before;
    block->home->Remove(block);
    absorb_next(block);
  }
  block->home->Insert(block);
}

void BlockCache::RecycleDelayed(bool waits) {
  delayed_.remove_if([&](const Delayed& delayed) {
    for (const auto& event : delayed.events) {
      if (waits) event->Synchronize();
      if (!event->IsDone()) return false;
    }
    Recycle(delayed.block);
    return true;
  });
}

void BlockCache::ReleaseSegments(int64_t reserved_goal) {
  for (Block*& parked : parked_) {
    if (parked != nullptr) Recycle(std::exchange(parked, nullptr));
  }
  for (const auto& lists_of_stream : lists_) {
    for (const std::unique_ptr<FreeList>& list : lists_of_stream) {
      if (list == nullptr || stats_.reserved_bytes.current <= reserved_goal) continue;
      list->ForEach([&](Block* block) {
        if (!block->is_whole_segment() || stats_.reserved_bytes.current <= reserved_goal) return;
        list->Remove(block);
        target_.Free(device_, block->address, block->bytes);
        stats_.segments.Remove(1);
        stats_.reserved_bytes.Remove(block->bytes);
        spare_records_.push_back(block);
      });
    }
  }
}

Block* BlockCache::NewBlock(const Block& value) {
  if (spare_records_.empty()) return &records_.emplace_back(value);
  Block* block = spare_records_.back();
  spare_records_.pop_back();
  *block = value;
  return block;
}

}  // namespace opwright::runtime
