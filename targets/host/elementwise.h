// Runs emitted elementwise loops under the broadcast template's schedules.
#pragma once

#include "metadef/kernel.h"
#include "targets/host/host_kernel.h"
#include "targets/host/isa.h"

namespace opwright::host {

// An operand as an emitted loop sees it: each row is dense, or one value.
struct Plane {
  std::byte* data;
  int64_t row_bytes;
  int64_t column_mask;  // All ones where rows are dense, else zero. Outputs are dense.
};

// `streams` needs one output, aligned to its type and apart from the inputs, and rows of at least
// 512 bytes.
using ElementwiseLoop = void(const Plane* planes, int64_t rows, int64_t columns, int64_t streams);

void RunElementwiseBlock(const metadef::KernelCall& call, int64_t block);

// One variant of a definition.
struct ElementwiseKernel : HostKernel {
  ElementwiseLoop* loops[kIsaCount];
};

}  // namespace opwright::host
