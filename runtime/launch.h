// From tensors to a running kernel: tiling, kernel choice, workspace and mapped memory.
#pragma once

#include <ATen/core/Tensor.h>

#include <span>

#include "metadef/op_def.h"

namespace opwright::runtime {

// `operands` holds the inputs, then the outputs. An input may be a 0-dim CPU tensor. False, with
// nothing done, where the target has no kernel for them.
[[nodiscard]] bool LaunchKernel(const metadef::OpDef& op, metadef::DataType compute_type,
                                std::span<const at::Tensor* const> operands, int input_count,
                                std::span<const metadef::Attribute> attributes = {});

}  // namespace opwright::runtime
