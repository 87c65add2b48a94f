#include "targets/host/host_kernel.h"

#include <emmintrin.h>

#include <cstring>

namespace opwright::host {

void CopyRun(std::byte* to, const std::byte* from, int64_t bytes, bool streams) {
  if (!streams || !IsWorthStreaming(bytes, reinterpret_cast<intptr_t>(to) | bytes)) {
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
