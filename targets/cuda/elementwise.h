// Launches emitted elementwise entries under the broadcast template's schedules.
#pragma once

#include "targets/cuda/cuda_kernel.h"

namespace opwright::cuda {

void LaunchElementwiseKernel(Queue queue, const metadef::KernelCall& call);

// The entries of one variant of a definition, from elementwise_entry.py.
struct ElementwiseKernel : CudaKernel {
  int lanes;      // Elements in one access of a vector entry.
  int tile_side;  // The most rows and columns of a transposing entry's tile; 0 if there is none.
  Entry scalar;
  Entry vector;
  Entry transposing_scalar = {};
  Entry transposing_vector = {};
};

}  // namespace opwright::cuda
