#pragma once

#include <ATen/core/Tensor.h>

namespace opwright::runtime {

// A tensor with `like`'s dtype, geometry and lazy bits over other storage, on that storage's
// device.
inline at::Tensor AliasOn(c10::Storage storage, const at::Tensor& like) {
  const c10::DispatchKeySet keys(storage.device().is_cpu() ? c10::DispatchKey::CPU
                                                           : c10::DispatchKey::PrivateUse1);
  at::Tensor alias =
      at::detail::make_tensor<c10::TensorImpl>(std::move(storage), keys, like.dtype());
  c10::TensorImpl* impl = alias.unsafeGetTensorImpl();
  impl->set_sizes_and_strides(like.sizes(), like.strides(), like.storage_offset());
  if (like.is_conj()) impl->_set_conj(true);
  if (like.is_neg()) impl->_set_neg(true);
  if (like.unsafeGetTensorImpl()->is_wrapped_number()) impl->set_wrapped_number(true);
  return alias;
}

}  // namespace opwright::runtime
