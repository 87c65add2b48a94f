#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace opwright::runtime {

class FreeList;

// A piece of a segment, which is one allocation from the target.
struct Block {
  std::byte* address;
  size_t bytes;
  FreeList* home;
  int device;
  int stream;
  Block* before = nullptr;  // Its neighbours in the segment.
  Block* after = nullptr;
  bool is_free = false;
  uint32_t other_streams = 0;  // Bit i: stream i has used it too.
  Block* previous_free = nullptr;
  Block* next_free = nullptr;

  bool is_whole_segment() const { return before == nullptr && after == nullptr; }
};

// Free blocks in bins by size, eight to each power of two.
class FreeList {
 public:
  static constexpr size_t kGranule = 256;

  void Insert(Block* block) {
    const int bin = BinOf(block->bytes);
    block->is_free = true;
    block->previous_free = nullptr;
    block->next_free = bins_[bin];
    if (bins_[bin] != nullptr) bins_[bin]->previous_free = block;
    bins_[bin] = block;
    occupied_[bin / 64] |= uint64_t{1} << (bin % 64);
  }

  void Remove(Block* block) {
    const int bin = BinOf(block->bytes);
    block->is_free = false;
    (block->previous_free != nullptr ? block->previous_free->next_free : bins_[bin]) =
        block->next_free;
    if (block->next_free != nullptr) block->next_free->previous_free = block->previous_free;
    if (bins_[bin] == nullptr) occupied_[bin / 64] &= ~(uint64_t{1} << (bin % 64));
  }

  // A block of at least `bytes` and close to the smallest such, or null. It stays in the list.
  Block* Find(size_t bytes) const {
    const int own_bin = BinOf(bytes);
    Block* block = bins_[own_bin];
    for (int tries = 0; block != nullptr && tries < kMostTries; ++tries, block = block->next_free) {
      if (block->bytes >= bytes) return block;
    }
    for (int bin = own_bin + 1; bin < kBinCount; bin = (bin / 64 + 1) * 64) {
      const uint64_t higher = occupied_[bin / 64] >> (bin % 64);
      if (higher != 0) return bins_[bin + std::countr_zero(higher)];
    }
    return nullptr;
  }

  // From the smallest bin up. `visit` may remove the block that it is given.
  template <class Visit>
  void ForEach(Visit visit) const {
    for (Block* block : bins_) {
      while (block != nullptr) {
        Block* const next = block->next_free;
        visit(block);
        block = next;
      }
    }
  }

 private:
  static constexpr int kBinCount = 448;
  static constexpr int kMostTries = 16;

  static int BinOf(size_t bytes) {
    const size_t granules = bytes / kGranule;
    const int shift = granules < 16 ? 0 : static_cast<int>(std::bit_width(granules)) - 4;
    return 8 * shift + static_cast<int>(granules >> shift);
  }

  std::array<Block*, kBinCount> bins_ = {};
  std::array<uint64_t, kBinCount / 64> occupied_ = {};
};

}  // namespace opwright::runtime
