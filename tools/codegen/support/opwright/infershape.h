// The `infershape` key: one function gives an op's outputs, in eager mode and under tracing.
#pragma once

#include <ATen/EmptyTensor.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/TensorMeta.h>
#include <c10/core/SymIntArrayRef.h>

#include <array>

#include "opwright/devices.h"
#include "opwright/types.h"

namespace opwright {

// One output. Build its sizes from `sym_sizes()`, so that they stay symbolic under torch.compile.
// The kernel always receives it contiguous.
struct OutputSpec {
  OutputSpec(c10::SymIntArrayRef sizes, c10::ScalarType dtype)
      : sizes(sizes.begin(), sizes.end()), dtype(dtype) {}

  c10::SymDimVector sizes;
  c10::ScalarType dtype;
};

template <size_t N, class... Inputs>
void SetOutputs(at::impl::MetaBase& op, const std::array<OutputSpec, N>& specs,
                const Inputs&... inputs) {
  const std::optional<c10::Device> device = DeviceOf(inputs...);
  TORCH_CHECK(device.has_value(), "Expected an input on the device of the out tensor");
  for (size_t i = 0; i < N; ++i) {
    const auto index = static_cast<int64_t>(i);
    if (const at::Tensor& given = op.maybe_get_output(index); given.defined()) {
      at::assert_no_internal_overlap(given);
      const auto check = [&](const at::Tensor& in) { at::assert_no_partial_overlap(given, in); };
      (ForEachTensor(inputs, check), ...);
    }
    op.set_output_contiguous(index, C10_AS_INTARRAYREF_SLOW(specs[i].sizes),
                             c10::TensorOptions(*device).dtype(specs[i].dtype));
  }
}

template <class... Inputs>
void SetOutputs(at::impl::MetaBase& op, const OutputSpec& spec, const Inputs&... inputs) {
  SetOutputs(op, std::array{spec}, inputs...);
}

inline at::Tensor MetaResult(const OutputSpec& spec) {
  return at::detail::empty_symint_meta(spec.sizes, spec.dtype, c10::kStrided,
                                       c10::Device(c10::kMeta), false, std::nullopt);
}

template <size_t N>
auto MetaResult(const std::array<OutputSpec, N>& specs) {
  return std::apply([](const auto&... spec) { return std::make_tuple(MetaResult(spec)...); },
                    specs);
}

}  // namespace opwright
