#pragma once

#include "metadef/tiling.h"

namespace opwright::ops {

// Tiles a row program, over the axes in the call's hints, into a metadef::ReductionTiling. An
// output has the shape to which the inputs broadcast, with each reduced axis whole, 1 or left out.
extern const metadef::TilingTemplate kReductionTemplate;

// The same, for a program that reads its elements' positions, which merges fewer loops.
extern const metadef::TilingTemplate kIndexedReductionTemplate;

inline constexpr int kReductionPriority = 100;

}  // namespace opwright::ops
