// Inference rules for ops whose inputs broadcast against each other.
#pragma once

#include <span>

#include "metadef/infer_context.h"
#include "metadef/op_def.h"
#include "metadef/status.h"

namespace opwright::ops {

// Every output has the shape to which all inputs broadcast.
metadef::Status InferBroadcastShape(metadef::InferContext& context);

// Every output lies in memory as the inputs do; an earlier input outranks a later one.
metadef::Status InferLayoutLikeInputs(metadef::InferContext& context);

// The op computes in, and every output has, the type to which `operands` promote.
metadef::Status InferPromotedType(metadef::InferContext& context,
                                  std::span<const metadef::TensorDesc> operands);

// Gives `op` the three rules above, with all of its inputs taking part in promotion.
void SetElementwiseRules(metadef::OpDef& op);

}  // namespace opwright::ops
