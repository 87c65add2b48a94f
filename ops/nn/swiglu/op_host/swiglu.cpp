#include "ops/math/broadcast/op_host/broadcast_template.h"
#include "ops/nn/swiglu/op_host/swiglu_infer.h"

using namespace opwright;

OPWRIGHT_DEFINE_OP(Swiglu, op) { ops::SetSwigluRules(op); }

OPWRIGHT_REGISTER_TILING(Swiglu, metadef::kAnyArchitecture, ops::kBroadcastPriority,
                         ops::kBroadcastTemplate);
