#pragma once

#include <cstdint>
#include <string_view>

namespace opwright::metadef {

// The figures of one device that tiling may read.
struct Platform {
  std::string_view architecture;
  int core_count;
  int threads_per_core;  // Threads that share one block; 1 on a SIMD core.
  int vector_bytes;
  int64_t local_memory_bytes;  // Scratch that one block has to itself.
  int64_t min_block_bytes;     // Less traffic than this is not worth another core.
};

}  // namespace opwright::metadef
