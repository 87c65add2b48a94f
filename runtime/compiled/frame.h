// The state of one run of a launch plan.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include <functional>
#include <vector>

namespace opwright::runtime::compiled {

// Names a register or, as ~i, the plan's i-th constant.
using Slot = int;
// Names an entry in the table of sizes.
using SizeSlot = int;

// Sizes, strides, and an offset from the first element of the tensor that it is applied to.
using Geometry = std::tuple<std::vector<SizeSlot>, std::vector<SizeSlot>, SizeSlot>;

// A value, seen through a geometry if it has one.
using Access = std::pair<Slot, std::optional<Geometry>>;

// The readers throw on a value of any other object type: nothing is converted unless a step says
// so.
struct Frame {
  const c10::IValue& Read(Slot slot) const {
    return slot >= 0 ? registers[slot] : constants[~slot];
  }

  const at::Tensor& ReadTensor(Slot slot) const {
    const c10::IValue& value = Read(slot);
    TORCH_CHECK_TYPE(value.isTensor(), "a step needs a tensor, but got ", value.tagKind());
    return value.toTensor();
  }

  c10::Scalar ReadScalar(Slot slot) const {
    const c10::IValue& value = Read(slot);
    TORCH_CHECK_TYPE(value.isScalar(), "a step needs a scalar, but got ", value.tagKind());
    return value.toScalar();
  }

  c10::ArrayRef<c10::IValue> ReadTuple(Slot slot) const {
    const c10::IValue& value = Read(slot);
    TORCH_CHECK_TYPE(value.isList(), "a step needs a tuple, but got ", value.tagKind());
    return value.toListRef();
  }

  c10::DimVector ReadSizes(const std::vector<SizeSlot>& slots) const {
    c10::DimVector values;
    for (const SizeSlot slot : slots) values.push_back(sizes[slot]);
    return values;
  }

  const std::vector<c10::IValue>& constants;
  std::vector<c10::IValue> registers;
  std::vector<int64_t> sizes;
  int64_t weights_epoch = 0;
};

using Step = std::function<void(Frame&)>;

}  // namespace opwright::runtime::compiled
