// Runs emitted elementwise loops under the broadcast template's schedules.
#pragma once

#include "targets/host/host_kernel.h"
#include "targets/host/isa.h"
#include "targets/host/loop.h"

namespace opwright::host {

// One variant of a definition, as kernel_emitter.py lays it out.
struct ElementwiseKernel : HostKernel {
  Loop* loops[kIsaCount];
  int64_t follows_steps;  // Whether a stepped output is better reached directly than staged.
};

// Exported, for kernels that are compiled at run time.
extern "C" {
[[gnu::visibility("default")]] void opwright_run_elementwise_block(const metadef::KernelCall& call,
                                                                   int64_t block);
// For a kernel whose result is its input, as an integer's floor is: in place, there is nothing to
// do.
[[gnu::visibility("default")]] int64_t opwright_count_copy_phases(const metadef::KernelCall& call);
}

}  // namespace opwright::host
