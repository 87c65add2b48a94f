#include "runtime/block_cache.h"

#include <gtest/gtest.h>

#include <cmath>
#include <map>
#include <random>

namespace opwright::runtime {
namespace {

using namespace metadef;

constexpr size_t kMiB = 1 << 20;

// Hands out addresses with nothing behind them. Its events finish when told to.
class FakeTarget final : public Target {
 public:
  void* Allocate(int, size_t bytes) override {
    if (held + bytes > capacity) return nullptr;
    held += bytes;
    ++allocations;
    return reinterpret_cast<void*>(std::exchange(next_, next_ + bytes));
  }
  void Free(int, void*, size_t bytes) override { held -= bytes; }
  std::unique_ptr<Event> Record(Stream) override { return std::make_unique<FakeEvent>(is_idle); }

  int DeviceCount() override { return 1; }
  Platform GetPlatform(int) override { return {}; }
  bool IsHost() const override { return false; }
  MemoryInfo GetMemoryInfo(int) override { return {capacity - held, capacity}; }
  void* MapHost(int, void*, size_t) override { return nullptr; }
  void UnmapHost(int, void*, size_t) override {}
  void Copy(Stream, void*, const void*, size_t, CopyKind) override {}
  void Launch(Stream, const KernelCall&) override {}
  bool IsIdle(Stream) override { return is_idle; }
  void Synchronize(int) override {}

  size_t capacity = size_t{1} << 40;
  size_t held = 0;
  int allocations = 0;
  bool is_idle = false;

 private:
  struct FakeEvent final : Event {
    explicit FakeEvent(bool& done) : done(done) {}
    bool IsDone() const override { return done; }
    void Synchronize() const override { done = true; }
    void Block(Stream) const override {}
    double MillisecondsSince(const Event&) const override { return 0; }
    bool& done;
  };
  uintptr_t next_ = kMiB;
};

struct BlockCacheTest : ::testing::Test {
  FakeTarget target;
  BlockCache cache{target, 0};
};

TEST_F(BlockCacheTest, ReusesMemoryAcrossSizes) {
  cache.Free(cache.Allocate(40 * kMiB, 0));
  Block* first = cache.Allocate(25 * kMiB, 0);
  Block* second = cache.Allocate(15 * kMiB, 0);
  cache.Free(first);
  cache.Free(second);
  cache.Allocate(39 * kMiB, 0);
  EXPECT_EQ(target.allocations, 1);
}

TEST_F(BlockCacheTest, EmptiesItselfBeforeGivingUp) {
  target.capacity = 20 * kMiB;
  cache.Free(cache.Allocate(8 * kMiB, 0));
  Block* large = cache.Allocate(16 * kMiB, 0);
  ASSERT_NE(large, nullptr);
  EXPECT_EQ(cache.Allocate(8 * kMiB, 0), nullptr);
  EXPECT_EQ(cache.Allocate(~size_t{0}, 0), nullptr);
  cache.Free(large);
  EXPECT_NE(cache.Allocate(8 * kMiB, 0), nullptr);
  EXPECT_EQ(cache.Stats().failures, 2);
}

TEST_F(BlockCacheTest, WaitsForOtherStreams) {
  Block* block = cache.Allocate(2 * kMiB, 0);
  const std::byte* address = block->address;
  cache.RecordUse(block, 3);
  cache.Free(block);
  EXPECT_NE(cache.Allocate(2 * kMiB, 0)->address, address);
  target.is_idle = true;
  EXPECT_NE(cache.Allocate(2 * kMiB, 1)->address, address);
  EXPECT_EQ(cache.Allocate(2 * kMiB, 0)->address, address);
}

TEST_F(BlockCacheTest, StaysBoundedAsSizesGrow) {
  for (size_t bytes = kMiB; bytes < 500 * kMiB; bytes += kMiB) cache.Free(cache.Allocate(bytes, 0));
  EXPECT_LT(cache.Stats().reserved_bytes.peak, 700 * kMiB);
}

TEST_F(BlockCacheTest, RandomUseNeverOverlapsAndStaysBounded) {
  std::mt19937_64 random(4);
  std::map<std::byte*, Block*> live;
  for (int step = 0; step < 100000; ++step) {
    if (live.size() > random() % 200) {
      cache.Free(live.extract(std::next(live.begin(), random() % live.size())).mapped());
      continue;
    }
    const auto bytes = static_cast<size_t>(std::exp2(random() % 26000 / 1000.0));
    Block* block = cache.Allocate(bytes, 0);
    ASSERT_GE(block->bytes, bytes);
    const auto [place, is_new] = live.emplace(block->address, block);
    ASSERT_TRUE(is_new);
    if (place != live.begin()) {
      ASSERT_LE(std::prev(place)->first + std::prev(place)->second->bytes, block->address);
    }
    if (std::next(place) != live.end()) {
      ASSERT_LE(block->address + block->bytes, std::next(place)->first);
    }
  }
  const MemoryStats stats = cache.Stats();
  EXPECT_LT(stats.reserved_bytes.peak, stats.allocated_bytes.peak * 3 / 2);
  for (const auto& [address, block] : live) cache.Free(block);
  cache.Empty();
  EXPECT_EQ(target.held, 0);
}

}  // namespace
}  // namespace opwright::runtime
