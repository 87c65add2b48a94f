// PyTorch's values as host logic sees them.
#pragma once

#include <ATen/core/Tensor.h>

#include "metadef/infer_context.h"

namespace opwright::runtime {

inline metadef::DataType FromTorch(at::ScalarType type) {
  return static_cast<metadef::DataType>(type);
}
inline at::ScalarType ToTorch(metadef::DataType type) { return static_cast<at::ScalarType>(type); }

static_assert(static_cast<int>(metadef::DataType::kBFloat16) == static_cast<int>(at::kBFloat16) &&
              static_cast<int>(metadef::DataType::kUInt64) == static_cast<int>(at::kUInt64));

using Tensors = metadef::InlineVector<const at::Tensor*, metadef::kMaxOperands>;
using TensorDescs = metadef::InlineVector<metadef::TensorDesc, metadef::kMaxOperands>;

inline bool IsSymbolic(const at::Tensor& tensor) {
  return tensor.unsafeGetTensorImpl()->has_symbolic_sizes_strides();
}

// Appends a description that borrows the tensor's sizes and strides, or a blank one if they are
// symbolic.
inline void Describe(const at::Tensor& tensor, TensorDescs& descs) {
  metadef::TensorDesc& desc = *new (&descs.grow()) metadef::TensorDesc;
  if (!tensor.defined() || IsSymbolic(tensor)) return;
  const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  const c10::IntArrayRef sizes = impl.sizes();
  desc.dtype = FromTorch(impl.dtype().toScalarType());
  desc.shape = {sizes.data(), static_cast<int>(sizes.size())};
  desc.strides = impl.strides().data();
  desc.is_number = impl.is_wrapped_number();
}

// The strides of a dense tensor in that layout.
template <class Size>
c10::SmallVector<Size, 6> DenseStrides(c10::ArrayRef<Size> sizes,
                                       const metadef::AxisOrder& layout) {
  const int rank = static_cast<int>(sizes.size());
  c10::SmallVector<Size, 6> strides(rank);
  Size stride = 1;
  for (int position = 0; position < rank; ++position) {
    const int axis = layout.empty() ? rank - 1 - position : layout[position];
    strides[axis] = stride;
    if constexpr (std::is_integral_v<Size>) {
      stride *= std::max<Size>(sizes[axis], 1);
    } else {
      stride *= sizes[axis].max(1);
    }
  }
  return strides;
}

}  // namespace opwright::runtime
