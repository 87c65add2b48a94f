// The SIMT template's kernel for a CPU core, which plays a block's threads one after another.
#include <cstring>

#include "ops/math/select/op_kernel/register_simt.h"
#include "targets/host/host_kernel.h"

namespace opwright::ops {
namespace {

using namespace metadef;

// How far ahead rows are fetched, once the data is too large for a core's own caches.
constexpr int64_t kPrefetchBytes = 2048;
constexpr int64_t kPrefetchFromBytes = 8 << 20;

void RunBlock(const KernelCall& call, int64_t block) {
  const auto& tiling = call.tiling->As<SelectSimtTiling>();
  const std::byte* condition = host::DataOf(call.operands[0]);
  const std::byte* sides[] = {host::DataOf(call.operands[2]), host::DataOf(call.operands[1])};
  std::byte* out = host::DataOf(call.operands[3]);
  const int64_t word = tiling.word_bytes;
  const int64_t row_bytes = tiling.row_words * word;
  const bool streams = host::OutgrowsCache(2 * tiling.rows * row_bytes);
  const int64_t rows_ahead = CeilDiv(kPrefetchBytes, row_bytes);
  const bool prefetches = 2 * tiling.rows * row_bytes > kPrefetchFromBytes;
  const auto side_of = [&](int64_t row) {
    return sides[condition[row * tiling.condition_stride] != std::byte{0}];
  };

  const auto copy_row = [&](int64_t row, int64_t first, int64_t last) {
    // The hardware cannot guess which side comes next.
    if (prefetches && row + rows_ahead < tiling.rows) {
      const std::byte* later = side_of(row + rows_ahead) + (row + rows_ahead) * row_bytes;
      for (int64_t at = 0; at < std::min(row_bytes, kPrefetchBytes / 2); at += host::kCacheLine) {
        __builtin_prefetch(later + at);
      }
    }
    const std::byte* side = side_of(row);
    if (side == out) return;
    if (tiling.row_threads == 1) {
      host::CopyRun(out + first * word, side + first * word, (last - first) * word, streams);
      return;
    }
    for (int64_t index = first; index < last; index += tiling.row_threads) {
      std::memcpy(out + index * word, side + index * word, word);
    }
  };
  for (int64_t thread = 0; thread < tiling.row_threads * tiling.thread_rows; ++thread) {
    ForEachRowOfThread(tiling, block, thread, copy_row);
  }
  if (streams) host::FinishStreaming();
}

constexpr host::HostKernel kKernel = {RunBlock};

OPWRIGHT_AT_LOAD(RegisterSelectSimtKernel(&kKernel));

}  // namespace
}  // namespace opwright::ops
