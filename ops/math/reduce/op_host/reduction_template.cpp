#include "ops/math/reduce/op_host/reduction_template.h"

#include <algorithm>
#include <numeric>

#include "ops/math/reduce/op_host/reduction_loops.h"
#include "ops/math/reduce/op_host/reduction_threads.h"

namespace opwright::ops {
namespace {

using namespace metadef;
using enum ReductionSchedule;
using Loop = ReductionTiling::Loop;

// A shorter loop does not fill a vector or two, so another has to.
constexpr int64_t kShortLoop = 16;
// A tile keeps to this share of local memory, which the nearest cache holds.
constexpr int64_t kStreamingShare = 8;
// Each row of a tile has its accumulators, which should not crowd out its elements.
constexpr int64_t kMostInnerRows = 256;
constexpr int kMostCheapCost = 2;
// With this many tiles a core, the last uneven one hardly matters.
constexpr int64_t kTilesForBalance = 8;

// A tile spans the first loop of each group, so that should not be a short one.
void BringLongLoopFirst(Loop* loops, int depth) {
  Loop* longest = std::ranges::max_element(loops, loops + depth, {}, &Loop::extent);
  if (loops[0].extent < kShortLoop && longest != loops) std::rotate(loops, longest, longest + 1);
}

ReductionSchedule Classify(const ReductionTiling& data, int guide) {
  const Loop &kept = data.kept()[0], &reduced = data.reduced()[0];
  if (kept.extent == 1) return kFull;
  if (std::min(kept.extent, reduced.extent) < kShortLoop) {
    // Along a row, a vector ends in a reduction over its lanes, which a long row makes up for.
    return reduced.extent > std::max(kept.extent, kShortLoop / 2) ? kInner : kOuter;
  }
  const int64_t across = kept.strides[guide], along = reduced.strides[guide];
  return across != 0 && (along == 0 || across < along) ? kOuter : kInner;
}

// Cuts each row along the outermost loop that can be cut evenly enough, or else the longest.
void Slice(ReductionTiling& data, int64_t slices, int64_t multiple) {
  const Loop* reduced = data.reduced();
  int loop = data.reduced_depth - 1;
  while (loop >= 0 && reduced[loop].extent < kTilesForBalance * slices) --loop;
  if (loop < 0) {
    loop = static_cast<int>(
        std::ranges::max_element(reduced, reduced + data.reduced_depth, {}, &Loop::extent) -
        reduced);
  }
  data.sliced_loop = loop;
  data.slice_extent = RoundUp(CeilDiv(reduced[loop].extent, slices), loop == 0 ? multiple : 1);
  data.slice_count = CeilDiv(reduced[loop].extent, data.slice_extent);
}

void CutForCores(ReductionTiling& data, ReductionSchedule schedule, int64_t cores,
                 const Platform& platform) {
  const int64_t extent = data.kept()[0].extent, tiles = CountTiles(data);
  if (tiles >= kTilesForBalance * cores) return;
  // Rows that lie side by side are better sliced, so that each core reads memory of its own.
  const bool is_sliceable = data.row_length >= kTilesForBalance * kShortLoop * cores;
  if (is_sliceable && (schedule == kOuter || extent < kTilesForBalance * cores)) {
    if (tiles % cores != 0) {
      Slice(data, cores / std::gcd(tiles, cores), schedule == kOuter ? 1 : platform.vector_bytes);
    }
    return;
  }
  const int64_t even = CeilDiv(extent, RoundUp(CeilDiv(extent, data.tile_rows), cores));
  data.tile_rows = std::min(data.tile_rows, RoundUp(even, schedule == kOuter ? kShortLoop : 1));
}

template <bool kHasPositions>
Verdict Tile(const TilingContext& context, Tiling& tiling) {
  const Platform& platform = context.platform();
  ReductionTiling& data = tiling.Emplace<ReductionTiling>();
  const int guide = BuildReductionLoops(context, kHasPositions, data);
  if (guide < 0) return Verdict::Decline("more than 32 dimensions remain after merging");
  BringLongLoopFirst(data.loops, data.kept_depth);
  BringLongLoopFirst(data.loops + data.kept_depth, data.reduced_depth);
  data.slice_count = 1;
  data.sliced_loop = 0;
  data.slice_extent = data.reduced()[0].extent;

  // Accumulators are at least this wide.
  const int element_bytes = std::max(SizeOf(context.compute_type()), 4);
  const uint32_t operands = std::min<uint32_t>(context.operands().size(), 2);
  data.local_elements = std::max<int64_t>(
      platform.local_memory_bytes / kStreamingShare / (element_bytes * operands), kShortLoop);

  if (platform.threads_per_core > 1) {
    tiling.key = static_cast<uint64_t>(CutForThreads(data, guide, platform));
    data.local_elements = std::max(data.local_elements, data.tile_rows);
    data.tile_count = CountTiles(data);
    data.tiles_per_block = 1;
    tiling.block_count = data.tile_count * data.slice_count;
    return Verdict::Capable();
  }

  const ReductionSchedule schedule = Classify(data, guide);
  tiling.key = static_cast<uint64_t>(schedule);
  const int64_t extent = data.kept()[0].extent;
  const int64_t fitting = data.local_elements / std::max<int64_t>(data.row_length, 1);
  // So cheap a program sweeps once and keeps nothing, and would spend its time starting tiles.
  const int64_t stretch = context.hints().cost <= kMostCheapCost ? kStreamingShare : 1;
  int64_t most_rows = std::clamp<int64_t>(
      stretch * data.local_elements / std::max<int64_t>(data.row_length, 1), 1, kMostInnerRows);
  if (schedule == kOuter) {
    // Rows that have to be rearranged are done so once, if a tile fits in local memory.
    const bool is_dense = data.kept()[0].strides[guide] == 1;
    most_rows = is_dense ? data.local_elements : std::max(fitting, kShortLoop);
  } else if (data.reduced()[0].strides[guide] >
             std::max<int64_t>(data.kept()[0].strides[guide], 1)) {
    // Short rows side by side share their cache lines.
    most_rows = std::max(most_rows, kShortLoop);
  }
  data.tile_rows = CeilDiv(extent, CeilDiv(extent, most_rows));

  int64_t elements = data.row_length;
  for (int loop = 0; loop < data.kept_depth; ++loop) elements *= data.kept()[loop].extent;
  const int64_t work = SizeOf(context.operands()[guide].dtype) + context.hints().cost;
  const int64_t cores = CoresFor(elements * work, platform);
  if (cores > 1) CutForCores(data, schedule, cores, platform);
  data.tile_count = CountTiles(data);
  data.tiles_per_block = data.slice_count > 1 ? 1 : CeilDiv(data.tile_count, cores);
  tiling.block_count = CeilDiv(data.tile_count, data.tiles_per_block) * data.slice_count;
  return Verdict::Capable();
}

TilingFields Describe(const Tiling& tiling) {
  static constexpr const char* kNames[] = {"inner", "outer", "full"};
  const auto& data = tiling.As<ReductionTiling>();
  const auto extents = [](const Loop* loops, int depth) {
    std::vector<int64_t> outermost_first;
    for (int loop = depth - 1; loop >= 0; --loop) outermost_first.push_back(loops[loop].extent);
    return outermost_first;
  };
  return {{"schedule", kNames[tiling.key - kFirstReductionKey]},
          {"kept_shape", extents(data.kept(), data.kept_depth)},
          {"reduced_shape", extents(data.reduced(), data.reduced_depth)},
          {"tile_rows", data.tile_rows},
          {"tile_count", data.tile_count},
          {"slice_count", data.slice_count}};
}

}  // namespace

constinit const TilingTemplate kReductionTemplate = {"reduction", Tile<false>, Describe};
constinit const TilingTemplate kIndexedReductionTemplate = {"reduction", Tile<true>, Describe};

}  // namespace opwright::ops
