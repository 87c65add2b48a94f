// Launches emitted row programs under the reduction templates' schedules.
#pragma once

#include "targets/cuda/cuda_kernel.h"

namespace opwright::cuda {

void LaunchRowKernel(Queue queue, const metadef::KernelCall& call);

// For metadef::Kernel::workspace_bytes.
int64_t RowWorkspaceBytes(const metadef::Kernel& kernel, const metadef::Tiling& tiling);

// One variant of a definition. row_entry.py explains how it runs.
struct RowKernel : CudaKernel {
  int lanes;                  // Elements in one access of the vector entry.
  uint32_t element_operands;  // Bit i: operand i may change along a row.
  int reducing_sweeps;
  int reduction_count;
  int most_reductions_in_a_sweep;
  Entry scalar;
  Entry vector;
};

}  // namespace opwright::cuda
