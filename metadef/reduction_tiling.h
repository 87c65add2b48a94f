// The reduction templates' tiling data: the contract between them and every target's row programs.
// A row is the elements that share their place along every axis that is kept.
#pragma once

#include <cstdint>

#include "metadef/tiling.h"

namespace opwright::metadef {

// The tiling keys.
enum class ReductionSchedule : uint64_t {
  kInner = 200,  // Vectors run along a row.
  kOuter,        // Vectors run across neighbouring rows.
  kFull,         // As kInner, and there is one row.
};

inline constexpr uint64_t kFirstReductionKey = static_cast<uint64_t>(ReductionSchedule::kInner);
inline constexpr uint64_t kLastReductionKey = static_cast<uint64_t>(ReductionSchedule::kFull);

// A tile is some rows that are neighbours along the first kept loop. A block takes a run of tiles,
// or, where there are too few of them for the cores, one slice of one tile's elements.
struct ReductionTiling {
  static constexpr int kMaxLoops = 32;

  struct Loop {
    int64_t extent;
    int64_t position_stride;        // Of an element's index in its flattened row.
    int64_t strides[kMaxOperands];  // In elements; zero where the operand does not change.
  };

  int64_t tile_rows;
  int64_t tile_count;
  int64_t tiles_per_block;
  int64_t slice_count;   // For each tile. If it is above 1, a block has one tile.
  int64_t slice_extent;  // Along the sliced loop.
  int64_t row_length;
  // As in BroadcastTiling, and at least tile_rows.
  int64_t local_elements;
  int sliced_loop;  // Among the reduced ones.
  int kept_depth;
  int reduced_depth;
  // At least one kept loop, then at least one reduced loop; each group innermost first.
  Loop loops[kMaxLoops];

  const Loop* kept() const { return loops; }
  const Loop* reduced() const { return loops + kept_depth; }
};

}  // namespace opwright::metadef
