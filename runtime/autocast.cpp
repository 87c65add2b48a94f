// torch.autocast, with the lists that PyTorch keeps for accelerators. The kernels are boxed:
// upstream's typed ones take a minute to compile.
#include <ATen/autocast_mode.h>
#include <torch/library.h>

#include "runtime/device.h"

namespace opwright::runtime {
namespace {

using at::autocast::CastPolicy;

template <CastPolicy kPolicy>
void Autocast(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const c10::impl::ExcludeDispatchKeyGuard once(c10::DispatchKey::AutocastPrivateUse1);
  const std::span values = std::span(*stack).last(op.schema().arguments().size());

  if constexpr (kPolicy == CastPolicy::fp32_set_opt_dtype) {
    c10::IValue& dtype = values[op.schema().argumentIndexWithName("dtype").value()];
    if (dtype.isNone() && at::autocast::is_eligible(values[0].toTensor(), kDeviceType))
      dtype = at::kFloat;
  } else {
    at::ScalarType type =
        kPolicy == CastPolicy::fp32 ? at::kFloat : at::autocast::get_autocast_dtype(kDeviceType);
    if constexpr (kPolicy == CastPolicy::promote) {
      for (const c10::IValue& value : values) {
        if (value.isTensor()) type = at::autocast::prioritize(type, value.toTensor(), kDeviceType);
      }
    }
    for (c10::IValue& value : values) {
      if (value.isTensor()) {
        value = at::autocast::cached_cast(type, value.toTensor(), kDeviceType);
      } else if (value.isTensorList()) {
        value =
            at::autocast::cached_cast(type, at::TensorList(value.toTensorVector()), kDeviceType);
      }
    }
  }
  op.callBoxed(stack);
}

template <CastPolicy kPolicy>
void Register(torch::Library& library, std::initializer_list<const char*> names) {
  for (const char* name : names)
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<Autocast<kPolicy>>());
}

#define OP_NAME(name, ...) #name __VA_OPT__("." #__VA_ARGS__),

TORCH_LIBRARY_IMPL(aten, AutocastPrivateUse1, library) {
  Register<CastPolicy::lower_precision_fp>(library, {AT_FORALL_LOWER_PRECISION_FP(OP_NAME)});
  // These fall back whole, so the products inside them would be out of autocast's reach.
  Register<CastPolicy::lower_precision_fp>(
      library, {"_native_multi_head_attention", "_transformer_encoder_layer_fwd"});
  Register<CastPolicy::fp32>(library, {AT_FORALL_FP32(OP_NAME) "binary_cross_entropy"});
  Register<CastPolicy::fp32_set_opt_dtype>(library, {AT_FORALL_FP32_SET_OPT_DTYPE(OP_NAME)});
  Register<CastPolicy::promote>(library, {AT_FORALL_PROMOTE(OP_NAME)});
}

TORCH_LIBRARY_IMPL(_, AutocastPrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFallthrough());
}

}  // namespace
}  // namespace opwright::runtime
