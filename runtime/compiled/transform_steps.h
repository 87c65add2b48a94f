// The type transforms. Those that read a tensor wait for its device.
#pragma once

#include "runtime/compiled/frame.h"

namespace opwright::runtime::compiled {

// A list of `element_type`, as a boxed call needs it.
c10::IValue Pack(const Frame& frame, c10::ArrayRef<Slot> elements,
                 const c10::TypePtr& element_type);

Step RealMakeTuple(Slot result, std::vector<Slot> elements, c10::TypePtr element_type);
Step RealTupleGetItem(Slot result, Slot tuple, int index);

// These two make their tensor on the host.
Step TupleToTensor(Slot result, Slot tuple, at::ScalarType dtype);
Step ScalarToTensor(Slot result, Slot scalar);

Step TensorToTuple(Slot result, Slot tensor);
Step TensorToScalar(Slot result, Slot tensor);

}  // namespace opwright::runtime::compiled
