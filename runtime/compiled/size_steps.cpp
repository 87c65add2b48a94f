#include "runtime/compiled/size_steps.h"

#include <map>

namespace opwright::runtime::compiled {
namespace {

int64_t FloorDivide(int64_t a, int64_t b) {
  TORCH_CHECK(b != 0, "a size is divided by zero");
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

}  // namespace

Step SizeFromScalar(SizeSlot result, Slot scalar) {
  return [=](Frame& frame) { frame.sizes[result] = frame.ReadScalar(scalar).toLong(); };
}

Step SizeFromShape(SizeSlot result, Slot tensor, int axis) {
  return [=](Frame& frame) { frame.sizes[result] = frame.ReadTensor(tensor).size(axis); };
}

Step SizeFromStride(SizeSlot result, Slot tensor, int axis) {
  return [=](Frame& frame) { frame.sizes[result] = frame.ReadTensor(tensor).stride(axis); };
}

Step ScalarFromSize(Slot result, SizeSlot size) {
  return [=](Frame& frame) { frame.registers[result] = frame.sizes[size]; };
}

Step SizeArithmetic(SizeSlot result, std::string_view operation, SizeSlot a, SizeSlot b) {
  static const std::map<std::string_view, int64_t (*)(int64_t, int64_t)> kOperations = {
      {"add", [](int64_t x, int64_t y) { return x + y; }},
      {"multiply", [](int64_t x, int64_t y) { return x * y; }},
      {"floor_divide", FloorDivide},
      {"modulo", [](int64_t x, int64_t y) { return x - FloorDivide(x, y) * y; }},
      {"max", [](int64_t x, int64_t y) { return std::max(x, y); }},
      {"min", [](int64_t x, int64_t y) { return std::min(x, y); }},
  };
  return [=, apply = kOperations.at(operation)](Frame& frame) {
    frame.sizes[result] = apply(frame.sizes[a], frame.sizes[b]);
  };
}

}  // namespace opwright::runtime::compiled
