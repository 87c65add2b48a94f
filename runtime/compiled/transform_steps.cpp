#include "runtime/compiled/transform_steps.h"

#include <ATen/EmptyTensor.h>
#include <ATen/ScalarOps.h>

namespace opwright::runtime::compiled {
namespace {

c10::TypePtr NumberTypeOf(at::ScalarType dtype) {
  if (dtype == at::kBool) return c10::BoolType::get();
  if (c10::isFloatingType(dtype)) return c10::FloatType::get();
  return c10::IntType::get();
}

}  // namespace

c10::IValue Pack(const Frame& frame, c10::ArrayRef<Slot> elements,
                 const c10::TypePtr& element_type) {
  c10::impl::GenericList list(element_type);
  list.reserve(elements.size());
  for (const Slot slot : elements) {
    if (element_type->kind() == c10::TypeKind::FloatType) {
      list.emplace_back(frame.ReadScalar(slot).toDouble());
    } else {
      list.push_back(frame.Read(slot));
    }
  }
  return list;
}

Step RealMakeTuple(Slot result, std::vector<Slot> elements, c10::TypePtr element_type) {
  return [=](Frame& frame) { frame.registers[result] = Pack(frame, elements, element_type); };
}

Step RealTupleGetItem(Slot result, Slot tuple, int index) {
  return [=](Frame& frame) { frame.registers[result] = frame.ReadTuple(tuple).at(index); };
}

Step TupleToTensor(Slot result, Slot tuple, at::ScalarType dtype) {
  return [=](Frame& frame) {
    const c10::ArrayRef<c10::IValue> elements = frame.ReadTuple(tuple);
    at::Tensor tensor = at::detail::empty_cpu({std::ssize(elements)}, dtype);
    for (size_t i = 0; i < elements.size(); ++i) {
      tensor[static_cast<int64_t>(i)].fill_(elements[i].toScalar());
    }
    frame.registers[result] = std::move(tensor);
  };
}

// A wrapped number is what PyTorch makes of a Python number: it keeps all 64 bits, and counts for
// less in type promotion.
Step ScalarToTensor(Slot result, Slot scalar) {
  return [=](Frame& frame) {
    frame.registers[result] = at::native::wrapped_scalar_tensor(frame.ReadScalar(scalar));
  };
}

Step TensorToTuple(Slot result, Slot tensor) {
  return [=](Frame& frame) {
    const at::Tensor on_host = frame.ReadTensor(tensor).cpu();
    c10::impl::GenericList list(NumberTypeOf(on_host.scalar_type()));
    for (int64_t i = 0; i < on_host.size(0); ++i) list.emplace_back(on_host[i].item());
    frame.registers[result] = std::move(list);
  };
}

Step TensorToScalar(Slot result, Slot tensor) {
  return [=](Frame& frame) { frame.registers[result] = frame.ReadTensor(tensor).item(); };
}

}  // namespace opwright::runtime::compiled
