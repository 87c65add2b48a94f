#pragma once

#include <cstddef>
#include <map>
#include <mutex>

namespace opwright::cuda {

// Pins host memory. The driver refuses ranges that overlap, so this pins only what is new and
// counts the users of each piece. A context must be current.
class PinnedRanges {
 public:
  void Add(std::byte* begin, std::byte* end);
  void Remove(std::byte* begin, std::byte* end);

 private:
  struct Piece {
    std::byte* end;
    int users;
    bool is_ours;  // Otherwise another library has pinned it.
  };
  using Pieces = std::map<std::byte*, Piece>;

  Pieces::iterator FirstOverlap(std::byte* begin);
  void Release(std::byte* begin, std::byte* end);

  std::mutex mutex_;
  Pieces pieces_;
};

}  // namespace opwright::cuda
