#include "targets/host/onednn/bounded_cache.h"

#include <gtest/gtest.h>

#include <stdexcept>

namespace opwright::host {
namespace {

TEST(BoundedCache, DropsWhatHasGoneUnusedLongest) {
  BoundedCache<int> cache(2);
  int made = 0;
  const auto get = [&](const char* key) { return *cache.Get(key, [&] { return ++made; }); };
  EXPECT_EQ(get("a"), 1);
  EXPECT_EQ(get("b"), 2);
  EXPECT_EQ(get("a"), 1);
  EXPECT_EQ(get("c"), 3);
  EXPECT_EQ(get("a"), 1);
  EXPECT_EQ(get("b"), 4);
}

TEST(BoundedCache, FreesADroppedValueAfterItsLastUser) {
  BoundedCache<int> cache(1);
  std::shared_ptr<const int> held = cache.Get("a", [] { return 1; });
  const std::weak_ptr<const int> watched = held;
  cache.Get("b", [] { return 2; });
  EXPECT_FALSE(watched.expired());
  held.reset();
  EXPECT_TRUE(watched.expired());
}

TEST(BoundedCache, KeepsNothingOfAFailure) {
  BoundedCache<int> cache(1);
  EXPECT_THROW(cache.Get("a", []() -> int { throw std::runtime_error("no"); }), std::runtime_error);
  EXPECT_EQ(*cache.Get("a", [] { return 1; }), 1);
}

}  // namespace
}  // namespace opwright::host
