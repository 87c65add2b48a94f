// A record of what the device did, for `explain`.
#pragma once

#include <atomic>
#include <string>
#include <utility>
#include <vector>

#include "metadef/tiling.h"

namespace opwright::runtime {

struct TraceEntry {
  std::string op;  // The host logic's name, or PyTorch's for a fallback.
  bool is_fallback = false;
  std::string template_name = {};
  uint64_t tiling_key = 0;
  int64_t block_count = 0;
  int64_t workspace_bytes = 0;
  metadef::TilingFields tiling_data = {};
  std::vector<std::pair<std::string, std::string>> declined = {};
  bool pcie_through = false;
  int staged_operands = 0;
};

inline std::atomic<int> open_traces = 0;
inline bool IsTracing() { return open_traces.load(std::memory_order_relaxed) > 0; }

// Traces nest, and see every thread. Stop takes what Start returned.
size_t StartTrace();
std::vector<TraceEntry> StopTrace(size_t start);
void AddToTrace(TraceEntry entry);

}  // namespace opwright::runtime
