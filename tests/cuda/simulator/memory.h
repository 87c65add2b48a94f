#pragma once

#include <cstddef>
#include <cstdint>
#include <map>

namespace simulator {

// The host memory that the card may reach: what was allocated for it, and what was pinned.
class DeviceMemory {
 public:
  struct Range {
    uintptr_t begin = 0;
    uintptr_t end = 0;

    bool Holds(uintptr_t address, size_t bytes) const {
      return begin <= address && address + bytes <= end;
    }
  };

  // False if some of it is there already.
  bool Add(const void* address, size_t bytes) {
    const auto begin = reinterpret_cast<uintptr_t>(address);
    const auto next = begins_by_end_.upper_bound(begin);
    if (next != begins_by_end_.end() && next->second < begin + bytes) return false;
    begins_by_end_[begin + bytes] = begin;
    return true;
  }

  // False if no range starts there.
  bool Remove(const void* address) {
    const auto begin = reinterpret_cast<uintptr_t>(address);
    const auto found = begins_by_end_.upper_bound(begin);
    if (found == begins_by_end_.end() || found->second != begin) return false;
    begins_by_end_.erase(found);
    return true;
  }

  // The first range that ends after `address`, joined with those that follow without a gap.
  Range RangeFrom(uintptr_t address) const {
    auto next = begins_by_end_.upper_bound(address);
    if (next == begins_by_end_.end()) return {};
    Range range = {next->second, next->first};
    while (++next != begins_by_end_.end() && next->second == range.end) range.end = next->first;
    return range;
  }

 private:
  std::map<uintptr_t, uintptr_t> begins_by_end_;
};

}  // namespace simulator
