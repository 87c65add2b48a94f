#pragma once

#include <span>

#include "metadef/dim_algebra.h"
#include "metadef/inline_vector.h"
#include "metadef/tensor_desc.h"

namespace opwright::metadef {

// A dense layout: the axes from the fastest-varying to the slowest. Empty means contiguous.
using AxisOrder = InlineVector<int8_t, kMaxRank>;

struct OutputDesc {
  DataType dtype = DataType::kUndefined;  // Starts as that of the caller's `out`, if there is one.
  Shape shape;
  AxisOrder layout;
};

// One call, as an op's rules for dtype, shape and layout see it. They run in that order.
struct InferContext {
  std::span<const TensorDesc> inputs;
  std::span<const Attribute> attributes;
  std::span<OutputDesc> outputs;
  DimAlgebra dims = DimAlgebra();
  DataType default_float = DataType::kFloat32;

  // Set by the dtype rule: the type that selects the kernel.
  DataType compute_type = DataType::kUndefined;
  CallHints hints = {};
  // Set by a rule that accepts the call but has something to tell the user.
  const char* warning = nullptr;
};

}  // namespace opwright::metadef
