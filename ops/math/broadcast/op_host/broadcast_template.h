#pragma once

#include "metadef/tiling.h"

namespace opwright::ops {

// Tiles any elementwise call into a metadef::BroadcastTiling.
extern const metadef::TilingTemplate kBroadcastTemplate;

// It takes nearly every call, so an op's special cases must be asked first.
inline constexpr int kBroadcastPriority = 100;

}  // namespace opwright::ops
