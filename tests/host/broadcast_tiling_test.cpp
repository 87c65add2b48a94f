#include "metadef/broadcast_tiling.h"

#include <gtest/gtest.h>

#include <array>
#include <set>

#include "tests/host/tensors.h"

namespace opwright::testing {
namespace {

using namespace metadef;
using enum BroadcastSchedule;
using enum DataType;

BroadcastSchedule ScheduleFor(const Sizes& shape, const Tensor& other) {
  return static_cast<BroadcastSchedule>(TileOp("Mul", {{shape}, other, {shape}}).tiling.key);
}

TEST(BroadcastTiling, PicksTheSchedule) {
  EXPECT_EQ(ScheduleFor({6, 50, 70}, {{6, 50, 70}}), kSameShape);
  EXPECT_EQ(ScheduleFor({6, 50, 70}, {{}}), kScalar);
  EXPECT_EQ(ScheduleFor({6, 50, 70}, {{70}}), kRow);
  EXPECT_EQ(ScheduleFor({6, 50, 70}, {{6, 50, 1}}), kColumn);
  EXPECT_EQ(ScheduleFor({500, 3}, {{3}}), kShortRows);
  EXPECT_EQ(ScheduleFor({50, 70}, {{50, 70}, kFloat32, {1, 50}}), kTransposed);
  EXPECT_EQ(ScheduleFor({50, 70}, {{50, 70}, kFloat32, {200, 2}}), kStrided);
}

TEST(BroadcastTiling, MergesDimensions) {
  const Tiled tiled = TileOp("Mul", {{{2, 3, 1, 5, 8}}, {{5, 8}}, {{2, 3, 1, 5, 8}}});
  const LoopNest& nest = tiled.tiling.As<BroadcastTiling>().nest;
  ASSERT_EQ(nest.depth, 2);
  EXPECT_EQ(nest.loops[0].extent, 40);
  EXPECT_EQ(nest.loops[1].extent, 6);
}

TEST(BroadcastTiling, UsesCoresOnlyWhereWorthIt) {
  metadef::Platform with_threads = kPlatform;
  with_threads.threads_per_core = 32;
  EXPECT_EQ(TileOp("Mul", {{{1 << 20}}, {{}}, {{1 << 20}}}, with_threads).tiling.block_count, 1024);
  EXPECT_EQ(TileOp("Mul", {{{100}}, {{100}}, {{100}}}).tiling.block_count, 1);
  EXPECT_EQ(TileOp("Mul", {{{1 << 20}}, {{}}, {{1 << 20}}}).tiling.block_count,
            kPlatform.core_count);
}

TEST(BroadcastTiling, CountsPastThirtyTwoBits) {
  const Sizes shape = {3, (int64_t{1} << 32) + 5};
  const Tiled tiled = TileOp("Mul", {{shape}, {{3, 1}}, {shape}});
  int64_t elements = 0, end = 0;
  for (int64_t block = 0; block < tiled.tiling.block_count; ++block) {
    ForEachTile(tiled.tiling.As<BroadcastTiling>(), block, [&](const Tile& tile) {
      elements += tile.rows * tile.columns;
      end = std::max(end, tile.offsets[2] + (tile.rows - 1) * shape[1] + tile.columns);
    });
  }
  EXPECT_EQ(elements, Product(shape));
  EXPECT_EQ(end, Product(shape));
}

TEST(BroadcastTiling, CoversEachElementExactlyOnce) {
  using Offsets = std::array<int64_t, 3>;
  Random random;
  std::set<uint64_t> keys;
  for (int round = 0; round < 3000; ++round) {
    SCOPED_TRACE(round);
    Sizes shape;
    for (int64_t rank = random.Between(0, 5); rank > 0 && Product(shape) < 600; --rank) {
      shape.push_back(random.Between(1, random.OneIn(3) ? 150 : 6));
    }
    std::vector<Tensor> tensors;
    for (int input = 0; input < 2; ++input) {
      Sizes sizes(shape.begin() + (random.OneIn(4) ? random.Between(0, shape.size()) : 0),
                  shape.end());
      for (int64_t& size : sizes) size = random.OneIn(5) ? 1 : size;
      tensors.push_back(random.Strided(sizes, random.OneIn(2) ? kInt8 : kFloat64));
    }
    tensors.push_back(random.Strided(shape, kFloat32));
    const Platform platform = random.Platform();
    const Tiled tiled = TileOp("Mul", tensors, platform);
    ASSERT_TRUE(tiled.status.ok()) << tiled.status.message();
    ASSERT_TRUE(platform.threads_per_core > 1 || tiled.tiling.block_count <= platform.core_count);
    keys.insert(tiled.tiling.key);

    const auto& data = tiled.tiling.As<BroadcastTiling>();
    const int widest = std::max({SizeOf(tensors[0].dtype), SizeOf(tensors[1].dtype), 4});
    ASSERT_LE(data.local_elements * widest * 4, platform.local_memory_bytes);
    std::vector<Offsets> visited, expected;
    for (int64_t block = 0; block < tiled.tiling.block_count; ++block) {
      const size_t before = visited.size();
      ForEachTile(data, block, [&](const Tile& tile) {
        for (int64_t index = 0; index < tile.rows * tile.columns; ++index) {
          Offsets& offsets = visited.emplace_back();
          for (int i = 0; i < 3; ++i) {
            offsets[i] = tile.offsets[i] +
                         index / tile.columns * data.nest.loops[data.row_loop].strides[i] +
                         index % tile.columns * data.nest.loops[0].strides[i];
          }
        }
      });
      ASSERT_GT(visited.size(), before) << "an idle block";
    }
    for (int64_t index = 0; index < Product(shape); ++index) {
      expected.push_back({tensors[0].OffsetAt(shape, index), tensors[1].OffsetAt(shape, index),
                          tensors[2].OffsetAt(shape, index)});
    }
    std::ranges::sort(visited);
    std::ranges::sort(expected);
    ASSERT_TRUE(visited == expected);
  }
  EXPECT_EQ(keys.size(), kLastBroadcastKey - kFirstBroadcastKey + 1);
}

}  // namespace
}  // namespace opwright::testing
