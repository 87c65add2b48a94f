#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "metadef/data_type.h"
#include "metadef/shape.h"

namespace opwright::metadef {

// The most tensors, inputs and outputs together, that one call may have.
inline constexpr int kMaxOperands = 16;

// What host logic sees of a tensor. It never sees the data.
struct TensorDesc {
  DataType dtype = DataType::kUndefined;  // kUndefined: an optional input that is absent.
  ShapeView shape = {};
  // In elements, one per dimension. Inference may get null, which means contiguous, and gets
  // example values where the strides are symbolic.
  const int64_t* strides = nullptr;
  bool is_number = false;  // A Python number, which counts for less in type promotion.
  int alignment = 1;       // The largest power of two, up to 64, that divides the address.
  // Set for a number that came as a Scalar argument. Its dtype is bool, int64 or float64.
  bool has_value = false;
  int64_t bits = 0;

  double value() const {
    return dtype == DataType::kFloat64 ? std::bit_cast<double>(bits) : static_cast<double>(bits);
  }
};

// What an op's dtype rule tells its tiling and the choice of a kernel, besides the compute type.
struct CallHints {
  int mode = 0;               // Which of the op's forms the arguments ask for.
  uint32_t fixed_inputs = 0;  // Bit i: the mode has input i built in, so the launch leaves it out.
  int cost = 0;               // Vector instructions for each element, roughly.
  uint64_t reduced_axes = 0;  // Bit i: axis i of the broadcast shape is reduced.
};

// An argument that is no tensor. None is std::monostate.
using Attribute =
    std::variant<std::monostate, bool, int64_t, double, std::string, std::vector<int64_t>>;

inline bool HasOneElement(const TensorDesc& tensor) {
  for (int axis = 0; axis < tensor.shape.rank(); ++axis) {
    if (tensor.shape.extent(axis) != 1) return false;
  }
  return true;
}

}  // namespace opwright::metadef
