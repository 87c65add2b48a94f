#pragma once

#include <algorithm>
#include <deque>
#include <limits>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "metadef/target.h"
#include "runtime/free_list.h"

namespace opwright::runtime {

struct Gauge {
  int64_t current = 0;
  int64_t peak = 0;
  int64_t added = 0;
  int64_t removed = 0;

  void Add(int64_t amount) {
    added += amount;
    current += amount;
    peak = std::max(peak, current);
  }
  void Remove(int64_t amount) {
    removed += amount;
    current -= amount;
  }
};

struct MemoryStats {
  Gauge blocks;
  Gauge allocated_bytes;
  Gauge segments;
  Gauge reserved_bytes;  // Allocated and cached together.
  int64_t retries = 0;
  int64_t failures = 0;
};

// One device's memory. Blocks are split from segments and merge again when freed. A block is
// reused only on the stream that allocated it, whose order makes that safe without waiting.
class BlockCache {
 public:
  BlockCache(metadef::Target& target, int device) : target_(target), device_(device) {}

  // Null if there is no room even with the cache emptied.
  Block* Allocate(size_t bytes, int stream);
  void Free(Block* block);
  // Delays the block's reuse, once it is freed, until `stream` has finished its work.
  void RecordUse(Block* block, int stream);

  // Counts memory that someone else allocated and device tensors now own. False if over the limit.
  bool Adopt(size_t bytes);
  void Disown(size_t bytes);

  // Returns every unused segment to the target.
  void Empty();
  // The most that may be reserved.
  void SetLimit(size_t bytes);

  MemoryStats Stats();
  void ResetPeaks();
  void ResetTotals();

  // Held across a fork, so that the child finds the cache whole.
  std::mutex& mutex() { return mutex_; }

 private:
  struct Delayed {
    Block* block;
    std::vector<std::unique_ptr<metadef::Event>> events;
  };

  Block** ParkingFor(size_t bytes, int stream);
  Block* Carve(size_t bytes, int stream);
  FreeList& ListFor(size_t bytes, int stream);
  Block* Grow(size_t bytes, FreeList& list, int stream);
  bool IsWithinLimit(size_t more) const;
  void Split(Block* block, size_t bytes);
  void Recycle(Block* block);
  void RecycleDelayed(bool waits);
  void ReleaseSegments(int64_t reserved_goal);
  Block* NewBlock(const Block& value);

  metadef::Target& target_;
  const int device_;
  std::mutex mutex_;
  std::unique_ptr<FreeList> lists_[metadef::kStreamsPerDevice][2];
  // The last block freed of each tiny size, left unmerged: small ops ask for it again at once.
  Block* parked_[16] = {};
  std::list<Delayed> delayed_;
  std::deque<Block> records_;
  std::vector<Block*> spare_records_;
  size_t limit_ = std::numeric_limits<size_t>::max();
  int64_t high_water_ = 0;  // The most allocated at once since the cache was last emptied.
  MemoryStats stats_;
};

}  // namespace opwright::runtime
