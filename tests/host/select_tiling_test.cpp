#include <gtest/gtest.h>

#include "ops/math/select/op_host/select_simt.h"
#include "tests/host/tensors.h"

namespace opwright::testing {
namespace {

using namespace metadef;
using enum DataType;
using ops::SelectSimtTiling;

Tiled TileSelect(const Sizes& condition, const Tensor& data, const Platform& platform = kPlatform,
                 bool pcie = false) {
  return TileOp("Select", {{condition, kBool}, data, data, {data.sizes, data.dtype}}, platform,
                pcie);
}

std::string WhyNotSimt(const Tiled& tiled) {
  return tiled.name() == "broadcast" ? tiled.choice.refusals[0].reason : "it ran";
}

TEST(SelectSimt, TakesOneConditionARow) {
  EXPECT_EQ(TileSelect({7, 1}, {{7, 500}}).name(), "simt");
  EXPECT_EQ(TileSelect({3, 7, 1, 1}, {{3, 7, 20, 25}}).name(), "simt");
  EXPECT_EQ(TileSelect({}, {{7, 500}}).name(), "simt");
}

TEST(SelectSimt, SaysWhyItDeclines) {
  const std::string not_rows = "the data is not [A, B] with one condition a row";
  EXPECT_EQ(WhyNotSimt(TileSelect({7, 500}, {{7, 500}})),
            "each element has a condition of its own");
  EXPECT_EQ(WhyNotSimt(TileSelect({500}, {{7, 500}})), not_rows);
  EXPECT_EQ(WhyNotSimt(TileSelect({1, 7, 1}, {{3, 7, 500}})), not_rows);
  EXPECT_EQ(WhyNotSimt(TileSelect({7, 1}, {{7, 500}, kFloat32, {512, 1}})),
            "a side or the output is broadcast or has gaps");
  const int64_t shortest = ops::kSelectSimtShortestRowBytes;
  EXPECT_EQ(WhyNotSimt(TileSelect({7, 1}, {{7, shortest - 1}, kInt8})), "the rows are too short");
  EXPECT_EQ(WhyNotSimt(TileSelect({7, 1}, {{7, shortest}, kInt8})), "it ran");
}

TEST(SelectSimt, WidensToTheLargestWordThatFits) {
  const auto word = [](Tensor data, int alignment = 64) {
    data.alignment = alignment;
    return TileSelect({4, 1}, data).tiling.As<SelectSimtTiling>().word_bytes;
  };
  EXPECT_EQ(word({{4, 1001}, kInt8}), 1);
  EXPECT_EQ(word({{4, 1002}, kFloat16}), 4);
  EXPECT_EQ(word({{4, 1024}, kInt8}), 16);
  EXPECT_EQ(word({{4, 1024}, kInt8}, 2), 2);
}

#if METADEF_VERSION_NUM >= 90200000
TEST(SelectSimt, DeclinesAcrossPcie) {
  EXPECT_EQ(WhyNotSimt(TileSelect({7, 1}, {{7, 500}}, kPlatform, /*pcie=*/true)),
            "an operand is in host memory, which threads may not read one by one");
}
#endif

TEST(SelectSimt, CoversEachWordExactlyOnce) {
  Random random;
  for (int round = 0; round < 1000; ++round) {
    SCOPED_TRACE(round);
    const int64_t rows = random.Between(1, 40);
    const int64_t row_bytes =
        ops::kSelectSimtShortestRowBytes + (random.Between(0, 300) << random.Between(0, 4));
    const Platform platform = random.Platform();
    const Tiled tiled = TileSelect({rows, 1}, {{rows, row_bytes}, kInt8}, platform);
    ASSERT_EQ(tiled.name(), "simt");
    const auto& data = tiled.tiling.As<SelectSimtTiling>();
    ASSERT_LE(data.row_threads * data.thread_rows, platform.threads_per_core);
    ASSERT_EQ(data.row_words * data.word_bytes, row_bytes);

    std::vector<int> visits(rows * data.row_words);
    for (int64_t block = 0; block < tiled.tiling.block_count; ++block) {
      for (int64_t thread = 0; thread < data.row_threads * data.thread_rows; ++thread) {
        ForEachRowOfThread(data, block, thread, [&](int64_t row, int64_t first, int64_t last) {
          for (int64_t word = first; word < last; word += data.row_threads) {
            visits.at(word) += word / data.row_words == row ? 1 : 100;
          }
        });
      }
    }
    ASSERT_EQ(std::ranges::count(visits, 1), std::ssize(visits));
  }
}

}  // namespace
}  // namespace opwright::testing
