#include "targets/host/host_kernel.h"

#include <emmintrin.h>

#include <cstring>
#include <stdexcept>

#include "targets/host/loop.h"

namespace opwright::host {

// PyTorch's words.
void ThrowZeroDivision() { throw std::runtime_error("ZeroDivisionError"); }

void CopyRun(std::byte* to, const std::byte* from, int64_t bytes, bool streams) {
  const auto address = reinterpret_cast<intptr_t>(to);
  const bool is_whole_vectors = (address | bytes) % sizeof(__m128i) == 0;
  if (!streams || !(is_whole_vectors || IsWorthStreaming(bytes, address | bytes))) {
    std::memmove(to, from, bytes);
    return;
  }
  const int64_t first = is_whole_vectors ? 0 : -address & (kCacheLine - 1);
  const int64_t end = is_whole_vectors ? bytes : first + (bytes - first) / kCacheLine * kCacheLine;
  if (first > 0) std::memmove(to, from, first);
#pragma GCC unroll 4
  for (int64_t at = first; at < end; at += sizeof(__m128i)) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + at),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + at)));
  }
  if (end < bytes) std::memmove(to + end, from + end, bytes - end);
}

}  // namespace opwright::host
