#include "ops/math/reduce/op_host/reduction_threads.h"

#include <algorithm>
#include <bit>

#include "ops/math/reduce/op_host/reduction_loops.h"

namespace opwright::ops {
namespace {

using namespace metadef;
using enum ReductionSchedule;
using Loop = ReductionTiling::Loop;

// Such a chip hides the latency of memory behind many blocks on each core.
constexpr int64_t kBlocksPerCore = 8;
// So many neighbouring threads should read neighbouring elements.
constexpr int64_t kCoalescedThreads = 32;
// A thread's share of a row: what it loads at once, and what outweighs pooling the threads'
// results.
constexpr int64_t kLeastShare = 4;
constexpr int64_t kAmpleShare = 16;
// Slicing costs a launch for each sweep, and the slices' results have to be pooled too.
constexpr int64_t kLeastSlices = 4;
constexpr int64_t kMostSlicesPerThread = 32;

int64_t PowerOfTwoFor(int64_t count) { return std::bit_ceil<uint64_t>(count); }

// Neighbouring threads go the way in which the guide's elements are nearest.
ReductionSchedule Classify(const ReductionTiling& data, int guide) {
  const Loop &kept = data.kept()[0], &reduced = data.reduced()[0];
  if (kept.extent == 1) return kFull;
  const int64_t across = kept.strides[guide], along = reduced.strides[guide];
  return across != 0 && (along == 0 || across < along) ? kOuter : kInner;
}

// Along the innermost loop, or along the longest of the others if that gives more slices.
void Slice(ReductionTiling& data, int64_t slices) {
  Loop *reduced = data.loops + data.kept_depth, *end = reduced + data.reduced_depth;
  Loop* longest = std::ranges::max_element(reduced + 1, end, {}, &Loop::extent);
  if (longest != end &&
      longest->extent >= std::min(slices, reduced[0].extent / kCoalescedThreads)) {
    std::rotate(longest, longest + 1, end);
    data.sliced_loop = data.reduced_depth - 1;
  }
  const int64_t extent = reduced[data.sliced_loop].extent;
  const int64_t multiple = data.sliced_loop == 0 ? kCoalescedThreads : 1;
  data.slice_extent = RoundUp(CeilDiv(extent, slices), multiple);
  data.slice_count = CeilDiv(extent, data.slice_extent);
}

}  // namespace

ReductionSchedule CutForThreads(ReductionTiling& data, int guide, const Platform& platform) {
  const ReductionSchedule schedule = Classify(data, guide);
  const int64_t threads = std::bit_floor<uint32_t>(platform.threads_per_core);
  const int64_t wanted_blocks = kBlocksPerCore * platform.core_count;
  const auto threads_for = [&](int64_t share) {
    return std::min(threads, PowerOfTwoFor(CeilDiv(data.row_length, share)));
  };
  const auto set_threads_per_row = [&](int64_t count) {
    data.tile_rows = std::min(data.kept()[0].extent, threads / count);
  };

  // A row gets few threads where there are rows enough, and more until there are blocks enough.
  const int64_t coalesced = std::min(threads, kCoalescedThreads);
  int64_t most = threads_for(kLeastShare), per_row = threads_for(kAmpleShare);
  if (schedule == kOuter) {
    most = std::min(most, threads / coalesced);
    per_row = std::min(per_row, most);
  } else {
    per_row = std::max(per_row, std::min(most, coalesced));
  }
  set_threads_per_row(per_row);
  while (per_row < most && CountTiles(data) < wanted_blocks) set_threads_per_row(per_row *= 2);

  per_row = threads / PowerOfTwoFor(data.tile_rows);
  const int64_t slices = std::min({wanted_blocks / CountTiles(data), per_row * kMostSlicesPerThread,
                                   data.row_length / (per_row * kAmpleShare)});
  if (slices >= kLeastSlices) Slice(data, slices);
  return schedule;
}

}  // namespace opwright::ops
