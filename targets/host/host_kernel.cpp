#include "targets/host/host_kernel.h"

#include <emmintrin.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace opwright::host {
namespace {

constexpr int64_t kCacheLine = 64;

// A server's last cache is larger than this, but its other cores use it too.
const int64_t kUsableCacheBytes =
    std::clamp<int64_t>(sysconf(_SC_LEVEL3_CACHE_SIZE), 8 << 20, 32 << 20);

}  // namespace

bool OutgrowsCache(int64_t bytes) { return bytes > kUsableCacheBytes; }

void CopyRun(std::byte* to, const std::byte* from, int64_t bytes, bool streams) {
  if (!streams || bytes < kShortestStreamedBytes) {
    std::memmove(to, from, bytes);
    return;
  }
  const int64_t first = -reinterpret_cast<uintptr_t>(to) % kCacheLine;
  const int64_t end = first + (bytes - first) / kCacheLine * kCacheLine;
  std::memmove(to, from, first);
#pragma GCC unroll 4
  for (int64_t at = first; at < end; at += sizeof(__m128i)) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + at),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + at)));
  }
  std::memmove(to + end, from + end, bytes - end);
}

}  // namespace opwright::host
