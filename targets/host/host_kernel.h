// What a kernel is on the host, and the helpers that kernels share.
#pragma once

#include <cstddef>
#include <cstdint>

#include "metadef/kernel.h"

namespace opwright::host {

// What metadef::Kernel::handle points to. Blocks run in any order, on any thread.
struct HostKernel {
  void (*run_block)(const metadef::KernelCall& call, int64_t block);
  // For a kernel whose blocks wait for each other. Every block runs once in each phase, and gets
  // `phase * block_count + block` as its number.
  int64_t (*count_phases)(const metadef::KernelCall& call) = nullptr;

  int64_t PhaseCount(const metadef::KernelCall& call) const {
    return count_phases == nullptr ? 1 : count_phases(call);
  }
};

inline constexpr int64_t kLocalMemoryBytes = 256 << 10;

inline std::byte* DataOf(const metadef::Operand& operand) {
  return operand.address != nullptr ? static_cast<std::byte*>(operand.address)
                                    : const_cast<std::byte*>(operand.number);
}

// A server's last cache may be larger than this, but its other cores use it too.
inline constexpr int64_t kCacheBytes = 48 << 20;
inline constexpr int64_t kCacheLine = 64;

// Whether a call that moves `bytes` should stream its output: write it past the cache, which saves
// reading each line first, when it would not stay there anyway.
constexpr bool OutgrowsCache(int64_t bytes) { return bytes > kCacheBytes; }

// `edges` is the run's address and length, or-ed together. An end in the middle of a cache line
// cannot be streamed and stalls what can, which only a long run makes up for.
constexpr bool IsWorthStreaming(int64_t bytes, int64_t edges) {
  return bytes >= (edges % kCacheLine == 0 ? 512 : 64 << 10);
}

// One of a series of runs that lie end to end in `to`, and so may share a streamed line.
void CopyRun(std::byte* to, const std::byte* from, int64_t bytes, bool streams);

// Ends a block that has streamed, so that other threads see its stores.
inline void FinishStreaming() { __builtin_ia32_sfence(); }

}  // namespace opwright::host
