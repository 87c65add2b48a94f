// Copies its input in the type that its one attribute names. Every strided copy is a Cast.
#include "metadef/op_def.h"
#include "ops/math/broadcast/op_host/broadcast_infer.h"
#include "ops/math/broadcast/op_host/broadcast_template.h"

using namespace opwright;

namespace {

metadef::Status InferDataType(metadef::InferContext& context) {
  const int64_t* type =
      context.attributes.empty() ? nullptr : std::get_if<int64_t>(&context.attributes[0]);
  if (type == nullptr) return metadef::Status::Error("Cast needs a dtype as its attribute");
  context.compute_type = context.outputs[0].dtype = static_cast<metadef::DataType>(*type);
  return metadef::Status::Ok();
}

}  // namespace

OPWRIGHT_DEFINE_OP(Cast, op) {
  ops::SetElementwiseRules(op);
  op.SetInferDataType(InferDataType);
#if METADEF_VERSION_NUM >= 90200000
  op.SetSupportPcieThrough();
#endif
}

OPWRIGHT_REGISTER_TILING(Cast, metadef::kAnyArchitecture, ops::kBroadcastPriority,
                         ops::kBroadcastTemplate);
