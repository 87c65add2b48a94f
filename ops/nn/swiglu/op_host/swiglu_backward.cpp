#include "ops/math/broadcast/op_host/broadcast_template.h"
#include "ops/nn/swiglu/op_host/swiglu_infer.h"

using namespace opwright;

// Both gradients have the broadcast shape; autograd sums them down to their inputs'.
OPWRIGHT_DEFINE_OP(SwigluBackward, op) {
  ops::SetSwigluRules(op);
  op.SetOutputCount(2);
}

OPWRIGHT_REGISTER_TILING(SwigluBackward, metadef::kAnyArchitecture, ops::kBroadcastPriority,
                         ops::kBroadcastTemplate);
