// The host logic that the compiler's kernels borrow. These ops have no kernels of their own.
#include "metadef/op_def.h"
#include "ops/math/broadcast/op_host/broadcast_infer.h"
#include "ops/math/broadcast/op_host/broadcast_template.h"
#include "ops/math/reduce/op_host/reduction_template.h"

using namespace opwright;

OPWRIGHT_DEFINE_OP(FusedElementwise, op) {
  ops::SetElementwiseRules(op);
#if METADEF_VERSION_NUM >= 90200000
  op.SetSupportPcieThrough();
#endif
}

OPWRIGHT_REGISTER_TILING(FusedElementwise, metadef::kAnyArchitecture, ops::kBroadcastPriority,
                         ops::kBroadcastTemplate);
OPWRIGHT_REGISTER_TILING(FusedRows, metadef::kAnyArchitecture, ops::kReductionPriority,
                         ops::kReductionTemplate);
OPWRIGHT_REGISTER_TILING(FusedIndexedRows, metadef::kAnyArchitecture, ops::kReductionPriority,
                         ops::kIndexedReductionTemplate);
