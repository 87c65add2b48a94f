#pragma once

#include "runtime/host_op.h"

namespace opwright::runtime {

// Runs an op's inference on tensors of any device, whose sizes may be symbolic. The results are
// meta tensors.
std::vector<at::Tensor> InferOutputs(const metadef::OpDef& op, Arguments inputs,
                                     Attributes attributes = {});

}  // namespace opwright::runtime
