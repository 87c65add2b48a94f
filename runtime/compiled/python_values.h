// Python's objects as a plan holds them, and the step that calls back into Python.
#pragma once

#include <torch/csrc/utils/pybind.h>

#include "runtime/compiled/frame.h"

// Their header would triple the compile time of each file that included it.
namespace torch::jit {
TORCH_PYTHON_API py::object toPyObject(c10::IValue value);
TORCH_PYTHON_API c10::IValue toIValue(py::handle object, const c10::TypePtr& type,
                                      std::optional<int32_t> length);
}  // namespace torch::jit

namespace opwright::runtime::compiled {

c10::IValue FromPython(py::handle object);
py::list ToPython(std::vector<c10::IValue> values);

// `function` returns a sequence of the results.
Step CallPython(py::object function, std::vector<Slot> inputs, std::vector<Slot> results);

}  // namespace opwright::runtime::compiled
