// Making and resizing device tensors.
#pragma once

#include <ATen/core/Tensor.h>

namespace opwright::runtime {

// Skips the dispatcher. Without strides, the layout is the options' memory format, or contiguous.
at::Tensor Empty(c10::IntArrayRef sizes, c10::IntArrayRef strides, c10::TensorOptions options);

// Keeps as much of the contents as fits.
void ResizeStorage(const c10::Storage& storage, size_t bytes);

// The bytes from a tensor's first element to the end of its last.
size_t SpanBytes(const at::Tensor& tensor);

}  // namespace opwright::runtime
