// Ops without a kernel run on the CPU: right, counted, and never called native.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace opwright::runtime {

// By its qualified name, as in "aten::where.self".
c10::OperatorHandle FindOperator(std::string_view name);

// Replaces the arguments on `stack` with the results.
void RunOnCpu(const c10::OperatorHandle& op, torch::jit::Stack* stack);

// The same, for a call that a native op has turned down. If it is simply wrong, it gets PyTorch's
// error even where fallbacks are forbidden, since programs match on those messages.
void RunRefusedOnCpu(const c10::OperatorHandle& op, torch::jit::Stack* stack);

// A composite kernel outranks a fallback, and would silently run an op that the CPU has a kernel
// for as many small ones. This names each such op that the backend has not taken.
void RouteCompositesToCpu();

}  // namespace opwright::runtime
