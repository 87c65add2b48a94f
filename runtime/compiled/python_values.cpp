#include "runtime/compiled/python_values.h"

#include <torch/csrc/autograd/python_variable.h>

namespace opwright::runtime::compiled {

c10::IValue FromPython(py::handle object) {
  PyObject* raw = object.ptr();
  if (THPVariable_Check(raw)) return THPVariable_Unpack(raw);
  if (object.is_none()) return {};
  if (PyLong_Check(raw) || PyFloat_Check(raw) || PyComplex_Check(raw)) {
    return torch::jit::toIValue(object, c10::NumberType::get(), std::nullopt);
  }
  return torch::jit::toIValue(object, c10::PyObjectType::get(), std::nullopt);
}

py::list ToPython(std::vector<c10::IValue> values) {
  py::list objects(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    objects[i] = values[i].isTensor() ? py::cast(std::move(values[i]).toTensor())
                                      : torch::jit::toPyObject(std::move(values[i]));
  }
  return objects;
}

Step CallPython(py::object function, std::vector<Slot> inputs, std::vector<Slot> results) {
  return [=](Frame& frame) {
    std::vector<c10::IValue> arguments;
    for (const Slot slot : inputs) arguments.push_back(frame.Read(slot));
    const py::gil_scoped_acquire gil;
    const py::sequence values = function(*ToPython(std::move(arguments)));
    for (size_t i = 0; i < results.size(); ++i) {
      frame.registers[results[i]] = FromPython(py::object(values[i]));
    }
  };
}

}  // namespace opwright::runtime::compiled
