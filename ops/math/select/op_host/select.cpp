// Select(condition, x, y): x where the condition holds, y elsewhere.
#include "metadef/op_def.h"
#include "ops/math/broadcast/op_host/broadcast_infer.h"
#include "ops/math/broadcast/op_host/broadcast_template.h"
#include "ops/math/select/op_host/select_simt.h"

using namespace opwright;

namespace {

metadef::Status InferDataType(metadef::InferContext& context) {
  const metadef::DataType condition = context.inputs[0].dtype;
  if (condition == metadef::DataType::kUInt8) {
    context.warning =
        "where received a uint8 condition tensor, which PyTorch has deprecated. Use a bool one.";
  } else if (condition != metadef::DataType::kBool) {
    return metadef::Status::Error("the condition must be bool, not ", condition);
  }
  return ops::InferPromotedType(context, context.inputs.subspan(1));
}

}  // namespace

OPWRIGHT_DEFINE_OP(Select, op) {
  op.SetInferDataType(InferDataType);
  op.SetInferShape(ops::InferBroadcastShape);
  op.SetInferLayout(ops::InferLayoutLikeInputs);
#if METADEF_VERSION_NUM >= 90200000
  op.SetSupportPcieThrough();
#endif
}

OPWRIGHT_REGISTER_TILING(Select, metadef::kAnyArchitecture, 0, ops::kSelectSimtTemplate);
OPWRIGHT_REGISTER_TILING(Select, metadef::kAnyArchitecture, ops::kBroadcastPriority,
                         ops::kBroadcastTemplate);
