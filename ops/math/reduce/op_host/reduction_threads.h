#pragma once

#include "metadef/reduction_tiling.h"

namespace opwright::ops {

// For a chip whose blocks are many threads: chooses the schedule, and fills in the tile's rows and
// the slices. A tile has at most a row for each thread. Only the innermost or the outermost reduced
// loop is sliced, so the others may change places. `guide` is the largest operand.
metadef::ReductionSchedule CutForThreads(metadef::ReductionTiling& data, int guide,
                                         const metadef::Platform& platform);

}  // namespace opwright::ops
