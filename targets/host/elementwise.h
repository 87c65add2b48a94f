// Runs emitted elementwise loops under the broadcast template's schedules.
#pragma once

#include <array>
#include <span>
#include <string_view>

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

// One variant of a definition. The first four fields are metadef::Kernel's.
struct ElementwiseKernel : HostKernel {
  constexpr ElementwiseKernel(metadef::DataType compute_type,
                              std::array<metadef::DataType, metadef::kMaxOperands> operand_types,
                              uint32_t single_inputs, uint32_t exact_inputs,
                              std::array<ElementwiseLoop*, kIsaCount> loops)
      : HostKernel{RunElementwiseBlock},
        compute_type(compute_type),
        operand_types(operand_types),
        single_inputs(single_inputs),
        exact_inputs(exact_inputs),
        loops(loops) {}

  metadef::DataType compute_type;
  std::array<metadef::DataType, metadef::kMaxOperands> operand_types;
  uint32_t single_inputs;
  uint32_t exact_inputs;
  std::array<ElementwiseLoop*, kIsaCount> loops;
};

void RegisterElementwiseKernels(std::string_view op, std::span<const ElementwiseKernel> kernels);

}  // namespace opwright::host
