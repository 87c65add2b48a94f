#pragma once

#include <pybind11/pybind11.h>

namespace opwright::runtime::compiled {

// Adds what opwright/compiler/native.py describes.
void BindCompiler(pybind11::module_& module);

}  // namespace opwright::runtime::compiled
