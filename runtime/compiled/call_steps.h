// Steps that compute: an eager call, and the launch of a compiled kernel.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include "metadef/op_def.h"
#include "runtime/compiled/frame.h"

namespace opwright::runtime::compiled {

// Each of the schema's arguments takes one input or, where its group has a size, a list of so many.
Step CallOperator(c10::OperatorHandle op, std::vector<Slot> inputs,
                  std::vector<std::optional<int>> group_sizes, std::vector<Slot> results);

// An op with one kernel, which the tiling templates of `tiled_like` serve. It is never destroyed,
// since a stream may still hold the kernel.
const metadef::OpDef& DefineFusedOp(std::string_view name, const metadef::OpDef& tiled_like,
                                    const metadef::Kernel& kernel);

// The op's one attribute is the frame's epoch of weights.
Step Launch(const metadef::OpDef& op, metadef::DataType compute_type, std::vector<Access> operands,
            int input_count, metadef::CallHints hints);

}  // namespace opwright::runtime::compiled
