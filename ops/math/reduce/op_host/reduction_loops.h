#pragma once

#include "metadef/reduction_tiling.h"

namespace opwright::ops {

// Fills in the loops and the row length. Each group is ordered as the largest operand lies in
// memory, and merged where no operand jumps. Returns the index of that operand, or -1 if there
// would be too many loops.
int BuildReductionLoops(const metadef::TilingContext& context, bool has_positions,
                        metadef::ReductionTiling& data);

int64_t CountTiles(const metadef::ReductionTiling& data);

}  // namespace opwright::ops
