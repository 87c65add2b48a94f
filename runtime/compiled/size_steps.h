// Steps that fill in the table of sizes, for a graph with dynamic shapes.
#pragma once

#include <string_view>

#include "runtime/compiled/frame.h"

namespace opwright::runtime::compiled {

Step SizeFromScalar(SizeSlot result, Slot scalar);
Step SizeFromShape(SizeSlot result, Slot tensor, int axis);
Step SizeFromStride(SizeSlot result, Slot tensor, int axis);
Step ScalarFromSize(Slot result, SizeSlot size);

// `operation` is add, multiply, floor_divide, modulo, max or min, each as Python has it.
Step SizeArithmetic(SizeSlot result, std::string_view operation, SizeSlot a, SizeSlot b);

}  // namespace opwright::runtime::compiled
