#include <ATen/WrapDimUtils.h>
#include <ATen/core/IListRef.h>

#include "runtime/alias.h"
#include "runtime/copy.h"

namespace opwright::library {

at::Tensor& cat_out(const at::ITensorListRef& tensors, int64_t dim, at::Tensor& out) {
  if (out.numel() == 0) return out;
  const int64_t axis = at::maybe_wrap_dim(dim, out.dim());
  // One window that slides along `out`: a new view for each input would cost as much as a small
  // copy.
  at::Tensor window = runtime::AliasOn(out.storage(), out);
  int64_t offset = out.storage_offset();
  for (const at::Tensor& tensor : tensors) {
    if (tensor.numel() == 0) continue;
    window.unsafeGetTensorImpl()->set_sizes_and_strides(tensor.sizes(), out.strides(), offset);
    if (!runtime::CopyByKernel(window, tensor)) window.copy_(tensor);
    offset += tensor.size(axis) * out.stride(axis);
  }
  return out;
}

}  // namespace opwright::library
