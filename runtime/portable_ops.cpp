// Ops whose CPU kernels never touch data themselves, and so serve any device. Views could not fall
// back in any case: a copy is not a view.
#include <ATen/native/transformers/attention.h>
#include <ATen/ops/_fused_sdp_choice_native.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/hardtanh_native.h>
#include <ATen/ops/is_set_to_native.h>
#include <ATen/ops/isnan_native.h>
#include <ATen/ops/native_dropout_backward_native.h>
#include <ATen/ops/native_dropout_native.h>
#include <ATen/ops/set_native.h>
#include <ATen/ops/unfold_native.h>
#include <ATen/ops/view_as_complex_native.h>
#include <ATen/ops/view_as_real_native.h>
#include <ATen/ops/view_native.h>
#include <torch/library.h>

#include "runtime/allocator.h"

namespace opwright::runtime {
namespace {

void RecordStream(at::Tensor& self, at::Stream stream) {
  TheAllocator().recordStream(self.storage().data_ptr(), stream);
}

at::Tensor& SetWholeStorage(at::Tensor& self, at::Storage storage) {
  return at::native::set_(self, std::move(storage));
}

at::Tensor SubtractFrom(const at::Tensor& self, const at::Tensor& other, const at::Scalar& alpha) {
  return other.sub(self, alpha);
}

// As on CUDA, this waits for the value, which has to fit and may lie in `self`.
at::Tensor& MaskedFillFromTensor(at::Tensor& self, const at::Tensor& mask,
                                 const at::Tensor& value) {
  TORCH_CHECK(value.dim() == 0,
              "masked_fill_ only supports a 0-dimensional value tensor, but got tensor with ",
              value.dim(), " dimension(s).");
  TORCH_CHECK(!self.is_cpu(), "masked_fill_: Expected inputs to be on same device");
  return self.masked_fill_(mask, value.item());
}

// Upstream says no for an outside device. Module.to() then makes new parameters, which unties
// shared weights and strands an optimizer on the old ones.
bool CanSwapData(const at::Tensor& self, const at::Tensor& from) {
  const auto is_plain = [](const at::Tensor& tensor) {
    return tensor.key_set().has(c10::DispatchKey::Dense) &&
           (tensor.is_cpu() || tensor.is_privateuseone());
  };
  return (is_plain(self) && is_plain(from)) ||
         self.unsafeGetTensorImpl()->has_compatible_shallow_copy_type(from.key_set());
}

// Copy-on-write works only with an allocator whose context is the address itself.
at::Tensor CloneNow(const at::Tensor& self) { return self.clone(); }

// TransformerEncoder asks before it turns a padded batch into a nested tensor, which we don't have.
bool CanNest(const at::Tensor&, const at::Tensor&) { return false; }

TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, library) {
  library.impl("_has_compatible_shallow_copy_type", TORCH_FN(CanSwapData));
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("_has_compatible_shallow_copy_type", TORCH_FN(CanSwapData));
  library.impl("as_strided", TORCH_FN(at::native::as_strided_tensorimpl));
  library.impl("view", TORCH_FN(at::native::view));
  library.impl("_reshape_alias", TORCH_FN(at::native::_reshape_alias));
  library.impl("unfold", TORCH_FN(at::native::unfold));
  library.impl("view_as_real", TORCH_FN(at::native::view_as_real));
  library.impl("view_as_complex", TORCH_FN(at::native::view_as_complex));
  library.impl("set_.source_Storage", TORCH_FN(SetWholeStorage));
  library.impl("set_.source_Tensor", TORCH_FN(at::native::set_tensor_));
  library.impl("hardtanh", TORCH_FN(at::native::hardtanh));
  library.impl("hardtanh_", TORCH_FN(at::native::hardtanh_));
  library.impl("hardtanh.out", TORCH_FN(at::native::hardtanh_out));
  library.impl("isnan", TORCH_FN(at::native::isnan));
  library.impl("masked_fill_.Tensor", TORCH_FN(MaskedFillFromTensor));
  library.impl("rsub.Tensor", TORCH_FN(SubtractFrom));
  library.impl("is_set_to", TORCH_FN(at::native::is_set_to));
  library.impl("_nested_tensor_from_mask_left_aligned", TORCH_FN(CanNest));
  library.impl("_lazy_clone", TORCH_FN(CloneNow));
  library.impl("record_stream", TORCH_FN(RecordStream));
  // As a fallback it would draw from the CPU's generator, having no argument for ours.
  library.impl("native_dropout", TORCH_FN(at::native::native_dropout_cpu));
  library.impl("native_dropout_backward", TORCH_FN(at::native::native_dropout_backward));
  library.impl("_fused_sdp_choice", TORCH_FN(at::native::_fused_sdp_choice_cpp));
}

}  // namespace
}  // namespace opwright::runtime

// Without this, attention is always spelled out as matrix products and a softmax.
namespace at::native {
REGISTER_PRIVATEUSE1_DISPATCH(_fused_sdp_choice_stub, &_fused_sdp_choice_cpp)
}  // namespace at::native
