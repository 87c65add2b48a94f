// The broadcast template's tiling data: the contract between it and every target's elementwise
// kernels.
#pragma once

#include <algorithm>
#include <cstdint>

#include "metadef/loop_nest.h"

namespace opwright::metadef {

// The tiling keys. Columns are the innermost loop, and rows are one of the others.
enum class BroadcastSchedule : uint64_t {
  kSameShape = 100,  // One dense run.
  kScalar,           // One dense run; some inputs are one value.
  kRow,              // Dense rows; some inputs repeat one row.
  kColumn,           // Dense rows; some inputs are one value a row.
  kShortRows,        // Rows shorter than a vector, so a tile is packed into one run.
  kTransposed,       // Some operands are dense down the columns; tiles are near square.
  kStrided,          // Any other strides.
};

inline constexpr uint64_t kFirstBroadcastKey = static_cast<uint64_t>(BroadcastSchedule::kSameShape);
inline constexpr uint64_t kLastBroadcastKey = static_cast<uint64_t>(BroadcastSchedule::kStrided);

// Columns and rows are cut into tiles. Tiles are numbered in the order of the loops, and each block
// takes a run of them.
struct BroadcastTiling {
  int64_t row_loop;
  int64_t tile_columns;
  int64_t tile_rows;
  int64_t tile_count;
  int64_t tiles_per_block;
  // The most elements of a tile that pass through local memory at once. There is room for this
  // many of the widest type in the call, for each operand and once more.
  int64_t local_elements;
  LoopNest nest;  // At least two deep.

  // How far one tile reaches along a loop.
  int64_t StepOf(int loop) const {
    return loop == 0 ? tile_columns : loop == row_loop ? tile_rows : 1;
  }
};

struct Tile {
  int64_t columns;
  int64_t rows;
  int64_t offsets[kMaxOperands];  // Of each operand's first element.
};

template <class Visit>
void ForEachTile(const BroadcastTiling& tiling, int64_t block, Visit&& visit) {
  const LoopNest& nest = tiling.nest;
  if (tiling.tile_count == 1) return visit(Tile{tiling.tile_columns, tiling.tile_rows, {}});
  const int64_t first = block * tiling.tiles_per_block;
  const int64_t last = std::min(first + tiling.tiles_per_block, tiling.tile_count);

  Tile tile = {};
  int64_t position[LoopNest::kMaxDepth];
  const auto move = [&](int loop, int64_t distance) {
    position[loop] += distance;
    for (int i = 0; i < nest.operand_count; ++i) {
      tile.offsets[i] += distance * nest.loops[loop].strides[i];
    }
  };
  int64_t rest = first;
  for (int loop = 0; loop < nest.depth; ++loop) {
    position[loop] = 0;
    if (rest == 0) continue;
    const int64_t steps = CeilDiv(nest.loops[loop].extent, tiling.StepOf(loop));
    move(loop, rest % steps * tiling.StepOf(loop));
    rest /= steps;
  }

  for (int64_t index = first; index < last;) {
    tile.columns = std::min(tiling.tile_columns, nest.loops[0].extent - position[0]);
    tile.rows =
        std::min(tiling.tile_rows, nest.loops[tiling.row_loop].extent - position[tiling.row_loop]);
    visit(static_cast<const Tile&>(tile));
    if (++index == last) break;
    int loop = 0;
    for (; position[loop] + tiling.StepOf(loop) >= nest.loops[loop].extent; ++loop) {
      move(loop, -position[loop]);
    }
    move(loop, tiling.StepOf(loop));
  }
}

}  // namespace opwright::metadef
