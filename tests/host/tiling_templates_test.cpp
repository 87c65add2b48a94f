#include <gtest/gtest.h>

#include "tests/host/tensors.h"

namespace opwright::testing {
namespace {

using namespace metadef;

Verdict Accept(const TilingContext&, Tiling& tiling) {
  tiling.key = 7;
  return Verdict::Capable();
}
Verdict TooSmall(const TilingContext&, Tiling& tiling) {
  tiling.workspace_bytes = 99;
  return Verdict::Decline("too small");
}
Verdict TooOdd(const TilingContext&, Tiling&) { return Verdict::Decline("too odd"); }
Verdict Break(const TilingContext&, Tiling&) {
  return Verdict::Fail(Status::Error("bad axis ", 3));
}

Tiled Select(const TilingTemplates& templates) {
  Tiled tiled;
  tiled.status =
      templates.Select({kPlatform, {}, 0, DataType::kFloat32}, tiled.tiling, tiled.choice);
  return tiled;
}

TEST(TilingTemplates, FirstCapableByPriorityWins) {
  TilingTemplates templates;
  templates.Add(kAnyArchitecture, 30, {"late", Break});
  templates.Add(kAnyArchitecture, 20, {"general", Accept});
  templates.Add("test", 10, {"special", TooSmall});
  templates.Add("other", 0, {"foreign", Break});
  const Tiled tiled = Select(templates);
  ASSERT_TRUE(tiled.status.ok());
  EXPECT_EQ(tiled.name(), "general");
  EXPECT_EQ(tiled.tiling.key, 7);
  EXPECT_EQ(tiled.tiling.workspace_bytes, 0);
  ASSERT_EQ(tiled.choice.refusals.size(), 1);
  EXPECT_STREQ(tiled.choice.refusals[0].reason, "too small");
}

TEST(TilingTemplates, ArchitectureBreaksATie) {
  TilingTemplates templates;
  templates.Add(kAnyArchitecture, 1, {"general", Accept});
  templates.Add("test", 1, {"own", Accept});
  EXPECT_EQ(Select(templates).name(), "own");
  EXPECT_THROW(templates.Add("test", 1, {"twin", Accept}), std::logic_error);
}

TEST(TilingTemplates, FailureStops) {
  TilingTemplates templates;
  templates.Add(kAnyArchitecture, 0, {"broken", Break});
  templates.Add(kAnyArchitecture, 1, {"general", Accept});
  EXPECT_EQ(Select(templates).status.message(), "tiling template 'broken' failed: bad axis 3");
}

TEST(TilingTemplates, ErrorGivesEveryReason) {
  TilingTemplates templates;
  EXPECT_EQ(Select(templates).status.message(),
            "no tiling template is capable on architecture 'test': none is registered");
  templates.Add(kAnyArchitecture, 0, {"a", TooSmall});
  templates.Add(kAnyArchitecture, 1, {"b", TooOdd});
  EXPECT_EQ(Select(templates).status.message(),
            "no tiling template is capable on architecture 'test'\n  a: too small\n  b: too odd");
}

}  // namespace
}  // namespace opwright::testing
