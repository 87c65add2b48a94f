// The emitted loops, as C++ calls them. loop_frame.py is the other side.
#pragma once

#include <cstddef>
#include <cstdint>

namespace opwright::host {

// An operand as an emitted loop sees it: each row is dense, or one value.
struct Plane {
  std::byte* data;
  int64_t row_bytes;
  int64_t column_mask;  // All ones where rows are dense, else zero. Outputs are dense.
};

// `streams` needs one output, aligned to its type and apart from the inputs, and rows of at least
// 512 bytes. The result is not zero if an integer was divided by zero.
using Loop = int64_t(const Plane* planes, int64_t rows, int64_t columns, int64_t streams);

[[noreturn]] void ThrowZeroDivision();

inline void Run(Loop* loop, const Plane* planes, int64_t rows, int64_t columns,
                bool streams = false) {
  if (loop(planes, rows, columns, streams) != 0) ThrowZeroDivision();
}

}  // namespace opwright::host
