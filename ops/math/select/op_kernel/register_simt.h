#pragma once

#include "metadef/op_def.h"
#include "ops/math/select/op_host/select_simt.h"

namespace opwright::ops {

// Words have no type, so one kernel serves them all.
inline void RegisterSelectSimtKernel(const void* handle) {
  using namespace metadef;
  for (int code = 0; code < kDataTypeLimit; ++code) {
    const auto type = static_cast<DataType>(code);
    if (KindOf(type) == TypeKind::kOther) continue;
    RegisterOp("Select").kernels().Add({
        .compute_type = type,
        .first_key = kSelectSimtKey + 1,
        .last_key = kSelectSimtKey + kSelectSimtWidestWord,
        .operand_types = {DataType::kBool, type, type, type},
        .handle = handle,
    });
  }
}

}  // namespace opwright::ops
