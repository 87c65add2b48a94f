#pragma once

#include <cstdint>

#include "metadef/tiling.h"

namespace opwright::metadef {

// The loops that visit an elementwise call's operands, innermost first.
struct LoopNest {
  // More would take a tensor of over 2^32 elements, nearly all of whose sizes are 2.
  static constexpr int kMaxDepth = 32;

  struct Loop {
    int64_t extent;
    int64_t strides[kMaxOperands];  // In elements; zero where the operand is broadcast.
  };

  int depth;
  int operand_count;
  Loop loops[kMaxDepth];

  int64_t ElementCount() const {
    int64_t count = 1;
    for (int i = 0; i < depth; ++i) count *= loops[i].extent;
    return count;
  }
};

// Broadcasts each operand to the first output's shape, orders the loops as that output lies in
// memory, and merges neighbours that every operand crosses without a jump. The nest has at least
// one loop. False if it would be too deep.
bool BuildLoopNest(const TilingContext& context, LoopNest& nest);

}  // namespace opwright::metadef
