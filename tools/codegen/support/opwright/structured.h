// The three ways in which a structured op gets its outputs. Each derives from a struct that has
// `meta` and `impl`, and answers meta's set_output calls as PyTorch's CPU wrappers do.
#pragma once

#include <ATen/TensorMeta.h>
#include <ATen/native/Resize.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>
#include <c10/core/DeviceGuard.h>
#include <torch/headeronly/version.h>

#include <array>
#include <tuple>

#include "opwright/types.h"

// Until named tensors were removed in 2.13, set_output took their names too.
#if TORCH_VERSION_MAJOR == 2 && TORCH_VERSION_MINOR < 13
#include <ATen/NamedTensorUtils.h>
#define OPWRIGHT_AND_NAMES_PARAMETER , at::DimnameList names
#define OPWRIGHT_AND_NAMES , names
#else
#define OPWRIGHT_AND_NAMES_PARAMETER
#define OPWRIGHT_AND_NAMES
#endif

namespace opwright {

// Without strides, the layout is the options' memory format, or contiguous.
using Allocate = at::Tensor (*)(c10::IntArrayRef sizes, c10::IntArrayRef strides,
                                c10::TensorOptions options);

inline at::Tensor EmptyThroughDispatcher(c10::IntArrayRef sizes, c10::IntArrayRef strides,
                                         c10::TensorOptions options) {
  return strides.empty() ? at::empty(sizes, options) : at::empty_strided(sizes, strides, options);
}

namespace detail {

// What meta asks of one output.
struct Request {
  c10::IntArrayRef sizes;
  c10::IntArrayRef strides;
  c10::TensorOptions options;
  bool exact_strides;  // Otherwise the strides are advice, and the kernel takes any.
};

inline void CheckInPlace(const at::Tensor& self, const Request& request) {
  TORCH_CHECK(request.options.dtype() == self.dtype(), "Bad in-place call: input tensor dtype ",
              self.dtype(), " and output tensor dtype ", request.options.dtype(), " should match");
  TORCH_CHECK(request.options.device() == self.device(), "Bad in-place call: input tensor device ",
              self.device(), " and output tensor device ", request.options.device(),
              " should match");
  TORCH_CHECK(request.sizes == self.sizes(), "Bad in-place call: input tensor size ", self.sizes(),
              " and output tensor size ", request.sizes, " should match");
}

inline void ResizeOut(const at::Tensor& out, const Request& request) {
  TORCH_CHECK(request.options.dtype() == out.dtype(), "Expected out tensor to have dtype ",
              request.options.dtype(), ", but got ", out.dtype(), " instead");
  TORCH_CHECK(request.options.device() == out.device(), "Expected out tensor to have device ",
              request.options.device(), ", but got ", out.device(), " instead");
  // A tensor that already has the right size keeps its strides.
  if (!at::native::resize_output(out, request.sizes)) return;
  if (!request.strides.empty()) {
    out.as_strided_(request.sizes, request.strides);
  } else if (const auto format = request.options.memory_format_opt()) {
    out.unsafeGetTensorImpl()->empty_tensor_restride(*format);
  }
}

// Outputs that the wrapper makes.
template <size_t N, Allocate allocate>
class NewOutputs {
 public:
  void Set(int64_t index, const Request& request) {
    tensors_[index] = allocate(request.sizes, request.strides, request.options);
  }
  at::Tensor& Get(int64_t index) { return tensors_[index]; }
  auto Finish() { return AsResult<N>(tensors_); }

 private:
  std::array<at::Tensor, N> tensors_;
};

// Outputs that the caller passes. Where the kernel needs other strides, it writes to a proxy.
template <size_t N, Allocate allocate, void (*prepare)(const at::Tensor&, const Request&)>
class GivenOutputs {
 public:
  template <class... Tensors>
  explicit GivenOutputs(Tensors&... tensors) : given_{&tensors...} {}

  void Set(int64_t index, const Request& request) {
    prepare(*given_[index], request);
    if (request.exact_strides && given_[index]->strides() != request.strides) {
      proxies_[index] = allocate(request.sizes, request.strides, request.options);
    }
  }

  at::Tensor& Get(int64_t index) {
    return C10_UNLIKELY(proxies_[index].defined()) ? proxies_[index] : *given_[index];
  }

  at::Tensor& GetWithValues(int64_t index) {
    return proxies_[index].defined() ? proxies_[index].copy_(*given_[index]) : *given_[index];
  }

  decltype(auto) Finish() {
    for (size_t i = 0; i < N; ++i) {
      if (C10_UNLIKELY(proxies_[i].defined())) given_[i]->copy_(proxies_[i]);
    }
    if constexpr (N == 1) {
      return *given_[0];
    } else {
      return std::apply([](auto*... tensors) { return std::tie(*tensors...); }, given_);
    }
  }

 private:
  std::array<at::Tensor*, N> given_;
  std::array<at::Tensor, N> proxies_;
};

template <class Op, class Outputs>
class Structured final : public Op {
 public:
  template <class... Tensors>
  explicit Structured(Tensors&... tensors) : outputs_(tensors...) {}

  // What impl writes to.
  at::Tensor& Output(int64_t index) { return outputs_.Get(index); }
  // For a kernel that updates `self` where it is: a proxy has to start with self's values.
  at::Tensor& SelfForUpdate() { return outputs_.GetWithValues(0); }
  // Copies proxies back, and returns what the operator returns.
  decltype(auto) Finish() { return outputs_.Finish(); }

  const at::Tensor& maybe_get_output(int64_t index) override { return outputs_.Get(index); }

  void set_output_strided(int64_t index, c10::IntArrayRef sizes, c10::IntArrayRef strides,
                          c10::TensorOptions options OPWRIGHT_AND_NAMES_PARAMETER) override {
    SetOutput(index, {sizes, strides, options, /*exact_strides=*/true} OPWRIGHT_AND_NAMES);
  }

  void set_output_raw_strided(int64_t index, c10::IntArrayRef sizes, c10::IntArrayRef strides,
                              c10::TensorOptions options OPWRIGHT_AND_NAMES_PARAMETER) override {
    SetOutput(index, {sizes, strides, options, /*exact_strides=*/false} OPWRIGHT_AND_NAMES);
  }

 private:
  void SetOutput(int64_t index, const Request& request OPWRIGHT_AND_NAMES_PARAMETER) {
    // Meta has picked the device by now, passing over any 0-dim CPU operand.
    if (!guard_.current_device().has_value()) guard_.reset_device(request.options.device());
    outputs_.Set(index, request);
#if TORCH_VERSION_MAJOR == 2 && TORCH_VERSION_MINOR < 13
    if (!names.empty()) at::namedinference::propagate_names(outputs_.Get(index), names);
#endif
    // A TensorIterator fetches the output that now exists, to use as an operand.
    if constexpr (requires(Op& op) { op.ntensors(); }) {
      Op::set_output_raw_strided(index, request.sizes, request.strides,
                                 request.options OPWRIGHT_AND_NAMES);
    }
  }

  c10::OptionalDeviceGuard guard_;  // First, so that it outlives the proxies.
  Outputs outputs_;
};

}  // namespace detail

template <class Op, size_t N, Allocate allocate = EmptyThroughDispatcher>
using Functional = detail::Structured<Op, detail::NewOutputs<N, allocate>>;

template <class Op, Allocate allocate = EmptyThroughDispatcher>
using InPlace = detail::Structured<Op, detail::GivenOutputs<1, allocate, detail::CheckInPlace>>;

template <class Op, size_t N, Allocate allocate = EmptyThroughDispatcher>
using Out = detail::Structured<Op, detail::GivenOutputs<N, allocate, detail::ResizeOut>>;

}  // namespace opwright

#undef OPWRIGHT_AND_NAMES_PARAMETER
#undef OPWRIGHT_AND_NAMES
