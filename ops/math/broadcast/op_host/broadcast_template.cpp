#include "ops/math/broadcast/op_host/broadcast_template.h"

#include <algorithm>
#include <bit>

#include "metadef/broadcast_tiling.h"

namespace opwright::ops {
namespace {

using namespace metadef;
using enum BroadcastSchedule;

// A tile with fewer elements spends more on being set up than on its work.
constexpr int64_t kSmallestUsefulTile = 256;
// With this many tiles a core, the last uneven one hardly matters.
constexpr int64_t kTilesForBalance = 8;
// A transposed operand is read in runs. From a cache, one line is best, as it leaves the other
// operands the longest rows. Main memory needs longer ones.
constexpr int64_t kCachedRunBytes = 64;
constexpr int64_t kUncachedRunBytes = 256;
// An operand of up to this many local memories is taken to be in some cache.
constexpr int64_t kLocalMemoriesInCache = 32;
// Streaming schedules keep to this share of local memory, which the nearest cache holds.
constexpr int64_t kStreamingShare = 8;
// Rearranging an element costs about this many times as much as streaming it.
constexpr int64_t kRearrangingCost = 3;

// Loads that one thread has under way at once.
constexpr int64_t kVectorsPerThread = 4;

struct Pattern {
  BroadcastSchedule schedule;
  bool is_rearranged = false;
  int row_loop = 1;
  int transposed_operand = -1;
};

// The nearest loop that makes a useful tile out of short rows, or else the longest.
int RowLoopForShortRows(const LoopNest& nest) {
  int longest = 1;
  for (int loop = 1; loop < nest.depth; ++loop) {
    if (nest.loops[loop].extent * nest.loops[0].extent >= kSmallestUsefulTile) return loop;
    if (nest.loops[loop].extent > nest.loops[longest].extent) longest = loop;
  }
  return longest;
}

Pattern Classify(const LoopNest& nest, const Platform& platform) {
  const LoopNest::Loop& columns = nest.loops[0];
  if (nest.depth > 1 && columns.extent < platform.vector_bytes) {
    return {kShortRows, true, RowLoopForShortRows(nest)};
  }
  bool has_gaps = false;
  bool has_single_values = false;
  bool repeats_a_row = false;
  for (int operand = 0; operand < nest.operand_count; ++operand) {
    const int64_t stride = columns.strides[operand];
    for (int loop = 1; stride > 1 && loop < nest.depth; ++loop) {
      if (nest.loops[loop].strides[operand] == 1) return {kTransposed, true, loop, operand};
    }
    has_gaps |= stride > 1;
    has_single_values |= stride == 0;
    repeats_a_row |= nest.depth > 1 && stride == 1 && nest.loops[1].strides[operand] == 0;
  }
  if (has_gaps) return {kStrided, true};
  if (nest.depth == 1) return {has_single_values ? kScalar : kSameShape};
  return {repeats_a_row ? kRow : has_single_values ? kColumn : kStrided};
}

int64_t CountTiles(const BroadcastTiling& data) {
  int64_t count = 1;
  for (int loop = 0; loop < data.nest.depth; ++loop) {
    count *= CeilDiv(data.nest.loops[loop].extent, data.StepOf(loop));
  }
  return count;
}

// Cuts rows and columns no finer than keeping `cores` equally busy needs.
void CutForCores(BroadcastTiling& data, int64_t cores, const Platform& platform) {
  const int64_t tiles = CountTiles(data);
  if (cores == 1 || tiles >= kTilesForBalance * cores) return;
  if (tiles * data.tile_rows >= kTilesForBalance * cores) {
    data.tile_rows = CeilDiv(data.tile_rows, cores);
  } else {
    const int64_t share = RoundUp(CeilDiv(data.tile_columns, cores), platform.vector_bytes);
    data.tile_columns = std::min(data.tile_columns, share);
  }
}

// The size of the pieces when `extent` is cut evenly into pieces of at most `limit`.
int64_t EvenPiece(int64_t extent, int64_t limit, int64_t multiple) {
  if (extent <= limit) return extent;
  return std::min(limit, RoundUp(CeilDiv(extent, CeilDiv(extent, limit)), multiple));
}

// Bounds a tile where a larger one would evict what it is about to use.
void CutForLocality(BroadcastTiling& data, const Pattern& pattern, const TilingContext& context) {
  if (pattern.schedule == kTransposed) {
    const int element_bytes = SizeOf(context.operands()[pattern.transposed_operand].dtype);
    const Platform& platform = context.platform();
    const bool is_cached = data.nest.ElementCount() * element_bytes <=
                           kLocalMemoriesInCache * platform.local_memory_bytes;
    const int64_t run = (is_cached ? kCachedRunBytes : kUncachedRunBytes) / element_bytes;
    const int64_t most_rows = std::min(run, data.local_elements / platform.vector_bytes);
    data.tile_rows = EvenPiece(data.tile_rows, most_rows, 16);
    data.tile_columns = EvenPiece(data.tile_columns, data.local_elements / data.tile_rows, 64);
  } else if (pattern.row_loop > 1) {
    // The loops that the rows step over come back to the same memory.
    data.tile_rows = std::min(data.tile_rows, data.local_elements / data.tile_columns);
  }
}

// Where threads share a block, it takes one tile: a few vectors for each thread. Such a chip hides
// the latency of memory behind many small blocks.
void CutForThreads(BroadcastTiling& data, const Pattern& pattern, const TilingContext& context) {
  const Platform& platform = context.platform();
  int widest = SizeOf(context.compute_type());
  for (const TensorDesc& operand : context.operands()) {
    if (operand.shape.rank() > 0) widest = std::max(widest, SizeOf(operand.dtype));
  }
  const int64_t lanes = std::max(platform.vector_bytes / widest, 1);
  if (pattern.schedule == kTransposed) {
    const int64_t side = lanes * (lanes <= 4 ? 16 : 8);
    data.tile_rows = std::min(data.tile_rows, side);
    data.tile_columns = std::min(data.tile_columns, side);
    return;
  }
  const int64_t sweep = platform.threads_per_core * lanes;
  const int64_t sweeps = data.nest.ElementCount() / (sweep * platform.core_count);
  const int64_t elements = sweep * std::clamp<int64_t>(sweeps, 1, kVectorsPerThread);
  data.tile_columns = std::min(data.tile_columns, elements);
  data.tile_rows = std::min(data.tile_rows, elements / data.tile_columns);
}

Verdict Tile(const TilingContext& context, Tiling& tiling) {
  const Platform& platform = context.platform();
  BroadcastTiling& data = tiling.Emplace<BroadcastTiling>();
  LoopNest& nest = data.nest;
  if (!BuildLoopNest(context, nest)) {
    return Verdict::Decline("more than 32 dimensions remain after merging");
  }

  int widest = SizeOf(context.compute_type());
  int64_t bytes_per_element = 0;
  for (const TensorDesc& operand : context.operands()) {
    widest = std::max(widest, SizeOf(operand.dtype));
    if (operand.shape.rank() > 0) bytes_per_element += SizeOf(operand.dtype);
  }
  const uint32_t local_bytes_per_element =
      std::bit_ceil<uint32_t>(widest * (nest.operand_count + 1));
  data.local_elements = platform.local_memory_bytes >> std::countr_zero(local_bytes_per_element);
  if (data.local_elements < platform.vector_bytes) {
    return Verdict::Decline("local memory does not hold a vector of each operand");
  }

  const Pattern pattern = Classify(nest, platform);
  if (nest.depth == 1) nest.loops[nest.depth++] = {1, {}};
  tiling.key = static_cast<uint64_t>(pattern.schedule);
  if (pattern.schedule != kTransposed) {
    data.local_elements =
        std::max<int64_t>(data.local_elements / kStreamingShare, platform.vector_bytes);
  }
  data.row_loop = pattern.row_loop;
  data.tile_columns = nest.loops[0].extent;
  data.tile_rows = nest.loops[pattern.row_loop].extent;
  data.tile_count = data.tiles_per_block = 1;

  if (platform.threads_per_core > 1) {
    CutForThreads(data, pattern, context);
    tiling.block_count = data.tile_count = CountTiles(data);
    return Verdict::Capable();
  }
  const int64_t cost = pattern.is_rearranged ? kRearrangingCost : 1;
  const int64_t elements = nest.ElementCount();
  // Arithmetic overlaps with traffic. An instruction takes about as long as a byte and a half.
  const int64_t work = std::max<int64_t>(bytes_per_element * cost, context.hints().cost * 3 / 2);
  const int64_t cores = CoresFor(elements * work, platform);
  if (cores > 1 || nest.depth > 2 || elements > data.local_elements) {
    CutForLocality(data, pattern, context);
    CutForCores(data, cores, platform);
    data.tile_count = CountTiles(data);
    data.tiles_per_block = CeilDiv(data.tile_count, cores);
    tiling.block_count = CeilDiv(data.tile_count, data.tiles_per_block);
  }
  return Verdict::Capable();
}

TilingFields Describe(const Tiling& tiling) {
  static constexpr const char* kNames[] = {"same_shape", "scalar",     "row",    "column",
                                           "short_rows", "transposed", "strided"};
  const auto& data = tiling.As<BroadcastTiling>();
  std::vector<int64_t> extents;
  for (int loop = data.nest.depth - 1; loop >= 0; --loop) {
    extents.push_back(data.nest.loops[loop].extent);
  }
  return {{"schedule", kNames[tiling.key - kFirstBroadcastKey]},
          {"merged_shape", extents},
          {"tile", std::vector{data.tile_rows, data.tile_columns}},
          {"tile_count", data.tile_count},
          {"tiles_per_block", data.tiles_per_block}};
}

}  // namespace

constinit const TilingTemplate kBroadcastTemplate = {"broadcast", Tile, Describe};

}  // namespace opwright::ops
