#pragma once

#include <cstddef>
#include <cstdint>

namespace opwright::host {

struct Grid {
  std::byte* data;
  int64_t row_stride;  // In elements, as is the next.
  int64_t column_stride;
};

// Copies rows x columns elements of 1, 2, 4 or 8 bytes between grids that do not overlap.
void Rearrange(Grid to, Grid from, int64_t rows, int64_t columns, int element_bytes);

}  // namespace opwright::host
