// From tensors to a running kernel: tiling, kernel choice, workspace and mapped memory.
#pragma once

#include <ATen/core/Tensor.h>

#include <span>

#include "metadef/op_def.h"

namespace opwright::runtime {

struct LaunchRequest {
  const metadef::OpDef& op;
  metadef::DataType compute_type;
  // The inputs, then the outputs. An input may be a 0-dim CPU tensor, or null where its
  // description has its value.
  std::span<const at::Tensor* const> operands;
  std::span<metadef::TensorDesc> descs;  // The launch fills in their alignment.
  int input_count;
  std::span<const metadef::Attribute> attributes = {};
  metadef::CallHints hints = {};
  int staged_operands = 0;
};

// False, with nothing done, where the target has no kernel for the request.
[[nodiscard]] bool LaunchKernel(const LaunchRequest& request);

}  // namespace opwright::runtime
