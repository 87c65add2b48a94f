// Steps that make, view, check and free tensors.
#pragma once

#include "runtime/compiled/frame.h"

namespace opwright::runtime::compiled {

at::Tensor Resolve(const Frame& frame, const Access& access);

Step MakeView(Slot result, Access access);

// With a `donor`, it takes over that tensor's memory, unless something else can still see it.
Step Allocate(Slot result, Geometry geometry, at::ScalarType dtype, c10::Device device,
              std::optional<Slot> donor);

// Views and kernels are planned for the layout that tracing promised. A tensor from outside the
// plan that breaks the promise is replaced by a copy that keeps it.
Step Conform(Slot tensor, Geometry geometry, at::ScalarType dtype);

Step Release(std::vector<Slot> registers);

}  // namespace opwright::runtime::compiled
