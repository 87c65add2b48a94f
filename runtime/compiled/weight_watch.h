// Tells a library when what it has derived from weights, such as a packed copy, may be stale.
#pragma once

#include "runtime/compiled/frame.h"

namespace opwright::runtime::compiled {

// Sets the frame's epoch. While the epoch stays the same, no watched address has new contents.
Step WatchWeights(std::vector<Slot> weights);

}  // namespace opwright::runtime::compiled
