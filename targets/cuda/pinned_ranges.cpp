#include "targets/cuda/pinned_ranges.h"

#include <algorithm>

#include "targets/cuda/driver.h"

namespace opwright::cuda {

void PinnedRanges::Add(std::byte* begin, std::byte* end) {
  const std::lock_guard lock(mutex_);
  for (std::byte* at = begin; at < end;) {
    auto piece = FirstOverlap(at);
    if (piece == pieces_.end() || piece->first > at) {
      std::byte* gap_end = piece == pieces_.end() ? end : std::min(end, piece->first);
      const Result result =
          TheDriver().cuMemHostRegister_v2(at, gap_end - at, kMappedOnEveryDevice);
      if (result != kSuccess && result != kAlreadyRegistered) {
        Release(begin, at);
        ThrowError(result, "pinning host memory");
      }
      piece = pieces_.emplace(at, Piece{gap_end, 0, result == kSuccess}).first;
    }
    ++piece->second.users;
    at = piece->second.end;
  }
}

void PinnedRanges::Remove(std::byte* begin, std::byte* end) {
  const std::lock_guard lock(mutex_);
  Release(begin, end);
}

PinnedRanges::Pieces::iterator PinnedRanges::FirstOverlap(std::byte* begin) {
  const auto after = pieces_.upper_bound(begin);
  return after != pieces_.begin() && std::prev(after)->second.end > begin ? std::prev(after)
                                                                          : after;
}

void PinnedRanges::Release(std::byte* begin, std::byte* end) {
  for (auto piece = FirstOverlap(begin); piece != pieces_.end() && piece->first < end;) {
    if (--piece->second.users > 0) {
      ++piece;
      continue;
    }
    // Unchecked, since deleters come here: it fails only once the context is lost.
    if (piece->second.is_ours) TheDriver().cuMemHostUnregister(piece->first);
    piece = pieces_.erase(piece);
  }
}

}  // namespace opwright::cuda
