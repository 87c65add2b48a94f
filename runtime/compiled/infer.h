// An op's infershape, on the compiler's descriptions of tensors.
#pragma once

#include <c10/core/ScalarType.h>

#include <tuple>
#include <vector>

#include "metadef/op_def.h"

namespace opwright::runtime::compiled {

// A dtype, the codes of the sizes, the strides, and whether it is a Python number.
using Described = std::tuple<at::ScalarType, std::vector<int64_t>, std::vector<int64_t>, bool>;
// A dtype, the codes of the sizes, and the layout.
using Inferred = std::tuple<at::ScalarType, std::vector<int64_t>, std::vector<int>>;

// Tracing has checked the call, so this adds no guard: symbols that must be equal are.
Inferred InferFirstOutput(const metadef::OpDef& op, const std::vector<Described>& inputs);

}  // namespace opwright::runtime::compiled
