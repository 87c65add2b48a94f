#pragma once

#include "metadef/op_def.h"
#include "ops/math/broadcast/op_host/broadcast_infer.h"

namespace opwright::ops {

// Elementwise rules that admit only real floating results.
inline void SetSwigluRules(metadef::OpDef& op) {
  SetElementwiseRules(op);
  op.SetInferDataType([](metadef::InferContext& context) {
    OPWRIGHT_RETURN_IF_ERROR(InferPromotedType(context, context.inputs));
    if (KindOf(context.compute_type) == metadef::TypeKind::kFloat) return metadef::Status::Ok();
    return metadef::Status::Error("expected floating-point inputs, but they promote to ",
                                  context.compute_type);
  });
}

}  // namespace opwright::ops
