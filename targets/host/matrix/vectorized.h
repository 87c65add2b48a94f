#pragma once

#include "targets/host/isa.h"

namespace opwright::host {

template <class Loops>
[[gnu::target("avx2"), gnu::flatten]] void RunWithAvx2(const Loops& loops) {
  loops();
}

// Runs `loops`, and all that it calls inline, compiled for AVX2 where that may be used.
template <class Loops>
void Vectorized(const Loops& loops) {
  ActiveIsa() >= kAvx2 ? RunWithAvx2(loops) : loops();
}

}  // namespace opwright::host
