// Host logic called by name, for a kernel that is made of other ops.
#pragma once

#include <ATen/native/CPUFallback.h>

#include "metadef/op_def.h"
#include "runtime/argument.h"
#include "runtime/fallback.h"

namespace opwright::runtime {

using Results = c10::SmallVector<at::Tensor, 3>;

// An input is a tensor, a number or None. Attributes that an op with a signature does not get are
// None. Neither function does anything where the op's rules refuse the call or it has no kernel.

// Infers the outputs, makes them and launches; or else returns none.
[[nodiscard]] Results TryRun(const metadef::OpDef& op, Arguments inputs,
                             Attributes attributes = {});

// The outputs have the shapes that the op would infer, and any real dtypes.
[[nodiscard]] bool TryRunInto(const metadef::OpDef& op, Arguments inputs, Attributes attributes,
                              Outputs outputs);

// `FallBack<at::_ops::name>::call(arguments...)` is a counted fallback.
template <class Op>
using FallBack = at::native::call_fallback_fn<&RunRefusedOnCpu, Op>;

}  // namespace opwright::runtime
