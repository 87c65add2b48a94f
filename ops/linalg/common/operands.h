// What the host logic of the library's ops asks about its operands.
#pragma once

#include <span>

#include "metadef/infer_context.h"
#include "metadef/tiling.h"

namespace opwright::ops {

inline bool IsPresent(const metadef::TensorDesc& tensor) {
  return tensor.dtype != metadef::DataType::kUndefined;
}

// The product of the extents from axis `first` up to `end`.
inline int64_t CountOf(const metadef::TensorDesc& tensor, int first = 0, int end = INT32_MAX) {
  int64_t count = 1;
  for (int axis = first; axis < std::min(end, tensor.shape.rank()); ++axis) {
    count *= tensor.shape.extent(axis);
  }
  return count;
}

// Whether the axes from `first` up to `end` lie as a contiguous tensor's do, `stride` apart.
inline bool IsPacked(const metadef::TensorDesc& tensor, int first, int end, int64_t stride = 1) {
  for (int axis = end - 1; axis >= first; stride *= tensor.shape.extent(axis--)) {
    if (tensor.shape.extent(axis) != 1 && tensor.strides[axis] != stride) return false;
  }
  return true;
}

// The strides of a tensor's last four axes, as of a stack of matrices. Zero where it broadcasts.
struct StackStrides {
  int64_t outer;
  int64_t batch;
  int64_t row;
  int64_t column;
};

inline StackStrides StackStridesOf(const metadef::TensorDesc& tensor) {
  const auto from_end = [&](int back) -> int64_t {
    const int axis = tensor.shape.rank() - back;
    return axis < 0 || tensor.shape.extent(axis) == 1 ? 0 : tensor.strides[axis];
  };
  return {from_end(4), from_end(3), from_end(2), from_end(1)};
}

// The op computes in the dtype that all of `operands` have, and so is each output.
inline metadef::Status InferSharedType(metadef::InferContext& context,
                                       std::span<const metadef::TensorDesc> operands) {
  const metadef::DataType dtype = context.compute_type = operands[0].dtype;
  for (const metadef::TensorDesc& operand : operands) {
    if (IsPresent(operand) && operand.dtype != dtype) {
      return metadef::Status::Error("expected one dtype, but got ", dtype, " and ", operand.dtype);
    }
  }
  for (metadef::OutputDesc& output : context.outputs) output.dtype = dtype;
  return metadef::Status::Ok();
}

// Whether `shape` broadcasts to `full`.
inline bool BroadcastsTo(const metadef::DimAlgebra& dims, metadef::ShapeView shape,
                         metadef::ShapeView full) {
  if (shape.rank() > full.rank()) return false;
  for (int back = 1; back <= shape.rank(); ++back) {
    metadef::Dim dim = shape[shape.rank() - back];
    if (!dims.IsEqual(dim, 1) && !dims.Unify(dim, full[full.rank() - back])) return false;
  }
  return true;
}

// How many cores a job should occupy. Two multiplications take about as long as moving a byte.
inline int64_t CoresForProducts(double multiplications, int64_t bytes,
                                const metadef::Platform& platform) {
  return metadef::CoresFor(bytes + static_cast<int64_t>(std::min(multiplications / 2, 1e18)),
                           platform);
}

}  // namespace opwright::ops
