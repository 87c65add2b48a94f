// An elementwise op with hand-written host logic, as docs/host-api.md shows it.
#include "metadef/op_def.h"
#include "ops/math/broadcast/op_host/broadcast_infer.h"
#include "ops/math/broadcast/op_host/broadcast_template.h"

using namespace opwright;

OPWRIGHT_DEFINE_OP(Mul, op) { ops::SetElementwiseRules(op); }

OPWRIGHT_REGISTER_TILING(Mul, metadef::kAnyArchitecture, ops::kBroadcastPriority,
                         ops::kBroadcastTemplate);
