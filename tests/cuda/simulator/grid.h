#pragma once

#include "tests/cuda/simulator/memory.h"
#include "tests/cuda/simulator/program.h"

namespace simulator {

struct Grid {
  unsigned blocks;
  unsigned threads;
  size_t shared_bytes;
};

// Throws where a card would fault or hang: on an access that is out of bounds or misaligned, and on
// a barrier or shuffle that some threads miss. Blocks run backwards, and each warp runs as far
// ahead of the next as barriers allow, so code that relies on any other order goes wrong.
void Run(const Program& program, const Grid& grid, void* const* arguments,
         const DeviceMemory& memory);

}  // namespace simulator
