// Select over [rows, row] data with one condition a row. It moves words rather than elements, and
// reads only the chosen side.
#pragma once

#include <algorithm>
#include <cstdint>

#include "metadef/tiling.h"

namespace opwright::ops {

extern const metadef::TilingTemplate kSelectSimtTemplate;

// The tiling key is this plus the word's size in bytes.
inline constexpr uint64_t kSelectSimtKey = 200;
inline constexpr int kSelectSimtWidestWord = 16;
// Shorter rows are faster through the broadcast template: see docs/benchmarks.md.
inline constexpr int64_t kSelectSimtShortestRowBytes = 128;

struct SelectSimtTiling {
  int64_t rows;
  int64_t row_words;
  int64_t word_bytes;
  int64_t condition_stride;
  // Each block takes a run of all the words. Its threads form a grid: `row_threads` share a row,
  // taking every row_threads-th word of it, and `thread_rows` such groups take turns at the rows.
  int64_t words_per_block;
  int64_t row_threads;
  int64_t thread_rows;
};

// Calls visit(row, first, last) for each row that the thread works on. It takes the words first,
// first + row_threads, ... below last, counted from the start of the tensor.
template <class Visit>
void ForEachRowOfThread(const SelectSimtTiling& tiling, int64_t block, int64_t thread,
                        Visit&& visit) {
  const int64_t begin = block * tiling.words_per_block;
  const int64_t end = std::min(begin + tiling.words_per_block, tiling.rows * tiling.row_words);
  const int64_t lane = thread % tiling.row_threads;
  for (int64_t row = begin / tiling.row_words + thread / tiling.row_threads;
       row * tiling.row_words < end; row += tiling.thread_rows) {
    visit(row, std::max(begin, row * tiling.row_words) + lane,
          std::min(end, (row + 1) * tiling.row_words));
  }
}

}  // namespace opwright::ops
