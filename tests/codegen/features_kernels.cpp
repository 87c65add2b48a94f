// The kernels that features.yaml asks for, and probes that call the generated C and C++ functions.

#include <ATen/ExpandUtils.h>
#include <ATen/TensorIterator.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/native/Resize.h>
#include <ATen/ops/eye.h>
#include <torch/csrc/inductor/aoti_torch/utils.h>
#include <torch/library.h>

#include "tests/codegen/toy_device.h"
#include "toy/c_shim_toy.h"
#include "toy/kernels.h"
#include "toy/ops/add.h"
#include "toy/ops/length.h"
#include "toy/ops/neg.h"

namespace toy {

using at::Tensor;
using opwright::OutputSpec;

namespace {

// What the last kernel had to say about its arguments.
std::vector<int64_t> noted;

}  // namespace

Tensor& neg_out(const Tensor& self, Tensor& out) {
  RunOnCpu("aten::neg", "out", {self, out});
  return out;
}

Tensor& mm_out(const Tensor& self, const Tensor& mat2, Tensor& out) {
  RunOnCpu("aten::mm", "out", {self, mat2, out});
  return out;
}

Tensor& math::exponential(const Tensor& self, Tensor& out) {
  RunOnCpu("aten::exp", "out", {self, out});
  return out;
}

Tensor& tril_out(const Tensor& self, int64_t diagonal, Tensor& out) {
  noted = {0};
  RunOnCpu("aten::tril", "out", {self, diagonal, out});
  return out;
}

Tensor& tril_(Tensor& self, int64_t diagonal) {
  noted = {1};
  RunOnCpu("aten::tril_", "", {self, diagonal});
  return self;
}

Tensor& avg_pool2d_out(const Tensor& self, int64_t kH, int64_t kW, int64_t dH, int64_t dW,
                       int64_t padH, int64_t padW, bool ceil_mode, bool count_include_pad,
                       std::optional<int64_t> divisor, Tensor& out) {
  RunOnCpu("aten::avg_pool2d", "out",
           {self, std::vector{kH, kW}, std::vector{dH, dW}, std::vector{padH, padW}, ceil_mode,
            count_include_pad, divisor, out});
  return out;
}

std::tuple<Tensor&, Tensor&> fractional_max_pool3d_out(
    const Tensor& self, int64_t poolT, int64_t poolH, int64_t poolW, int64_t outT, int64_t outH,
    int64_t outW, const Tensor& samples, int64_t batch, int64_t planes, int64_t inT, int64_t inH,
    int64_t inW, Tensor& output, Tensor& indices) {
  noted = {batch, planes, inT, inH, inW};
  RunOnCpu("aten::fractional_max_pool3d", "output",
           {self, std::vector{poolT, poolH, poolW}, std::vector{outT, outH, outW}, samples, output,
            indices});
  return {output, indices};
}

// The iterator's operands are the output, the source and then each index.
Tensor& index_out(at::TensorIteratorBase& iter, const Tensor&, at::DimVector sizes,
                  at::DimVector strides, Tensor& out) {
  iter.for_each([&](char** data, const int64_t* steps, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      const char* source = data[1] + i * steps[1];
      for (size_t d = 0; d < sizes.size(); ++d) {
        const int64_t index = *reinterpret_cast<int64_t*>(data[d + 2] + i * steps[d + 2]);
        source += (index < 0 ? index + sizes[d] : index) * strides[d];
      }
      std::memcpy(data[0] + i * steps[0], source, out.itemsize());
    }
  });
  return out;
}

OutputSpec where_shape(const Tensor& condition, const Tensor& self, const Tensor& other) {
  const auto values = at::infer_size_symdimvector(self.sym_sizes(), other.sym_sizes());
  return {at::infer_size_symdimvector(condition.sym_sizes(), values), self.scalar_type()};
}

Tensor& where_out(const Tensor& condition, const Tensor& self, const Tensor& other, Tensor& out) {
  noted = {out.is_contiguous()};
  RunOnCpu("aten::where", "self_out", {condition, self, other, out});
  return out;
}

Tensor flip(const Tensor& self, at::IntArrayRef dims) {
  noted.push_back(CurrentDevice());
  return OnCpu(self).flip(dims).to(self.device());
}

Tensor flip_autograd(const Tensor& self, at::IntArrayRef dims) {
  noted = {-1};
  const at::AutoDispatchBelowAutograd below;
  return self.flip(dims);
}

Tensor roll_symint(const Tensor& self, c10::SymIntArrayRef shifts, at::IntArrayRef dims) {
  return OnCpu(self).roll_symint(shifts, dims).to(self.device());
}

Tensor& gt_out(const Tensor& self, const Tensor& other, Tensor& out) {
  RunOnCpu("aten::gt", "Tensor_out", {self, other, out});
  return out;
}

Tensor& add_out(const Tensor& self, const Tensor& other, const at::Scalar& alpha, Tensor& out) {
  RunOnCpu("aten::add", "out", {self, other, alpha, out});
  return out;
}

std::tuple<Tensor&, Tensor&> sort_out(const Tensor& self, std::optional<bool> stable, int64_t dim,
                                      bool descending, Tensor& values, Tensor& indices) {
  RunOnCpu("aten::sort", "values_stable", {self, stable, dim, descending, values, indices});
  return {values, indices};
}

Tensor& eye_out(int64_t n, int64_t m, Tensor& out) {
  at::native::resize_output(out, {n, m});
  return out.copy_(at::eye(n, m));
}

OutputSpec shift_shape(const Tensor& x, const Tensor& by, double) {
  return {at::infer_size_symdimvector(x.sym_sizes(), by.sym_sizes()), x.scalar_type()};
}

Tensor& shift_out(const Tensor& x, const Tensor& by, double scale, Tensor& out) {
  RunOnCpu("aten::add", "out", {x, by, scale, out});
  return out;
}

std::array<OutputSpec, 2> halves_shape(const Tensor& x, c10::SymInt at) {
  return {OutputSpec({at}, x.scalar_type()), OutputSpec({x.sym_size(0) - at}, x.scalar_type())};
}

std::tuple<Tensor&, Tensor&> halves_out(const Tensor& x, int64_t at, Tensor& low, Tensor& high) {
  return {low.copy_(x.slice(0, 0, at)), high.copy_(x.slice(0, at))};
}

OutputSpec twice_shape(const Tensor& self) { return {self.sym_sizes(), self.scalar_type()}; }

Tensor& twice_out(const Tensor& self, Tensor& out) { return twice_(out.copy_(self)); }

// Right only for a contiguous tensor, so any other needs a proxy that holds its values.
Tensor& twice_(Tensor& self) {
  for (int64_t i = 0; i < self.numel(); ++i) self.data_ptr<float>()[i] *= 2;
  return self;
}

void fill_all(at::TensorList tensors, const std::optional<Tensor>& extra, double value) {
  for (const Tensor& tensor : tensors) OnCpu(tensor).fill_(value);
  if (extra) OnCpu(*extra).fill_(value);
}

int64_t length(std::string_view text) { return static_cast<int64_t>(text.size()); }

int64_t pick(const Tensor&, bool) { return 1; }

int64_t pick(const Tensor&, int64_t) { return 2; }

namespace {

using torch::aot_inductor::tensor_handle_to_tensor_pointer;
using torch::aot_inductor::tensor_pointer_to_tensor_handle;

Tensor ShiftThroughShim(Tensor x, Tensor by, double scale) {
  AtenTensorHandle handle = nullptr;
  TORCH_CHECK(aoti_torch_toy_shift(tensor_pointer_to_tensor_handle(&x),
                                   tensor_pointer_to_tensor_handle(&by), scale,
                                   &handle) == AOTI_TORCH_SUCCESS,
              "the shim returned an error");
  return *std::unique_ptr<Tensor>(tensor_handle_to_tensor_pointer(handle));
}

void NegOutThroughShim(Tensor x, Tensor out) {
  TORCH_CHECK(aoti_torch_toy_neg_out(tensor_pointer_to_tensor_handle(&out),
                                     tensor_pointer_to_tensor_handle(&x)) == AOTI_TORCH_SUCCESS);
}

int64_t PickFlagThroughShim(Tensor x) {
  int64_t result = 0;
  aoti_torch_toy_pick_flag(tensor_pointer_to_tensor_handle(&x), 1, &result);
  return result;
}

Tensor NegatedSumDirectly(const Tensor& a, const Tensor& b) {
  Tensor out = a.new_empty({0});
  return direct::neg_out(out, direct::add(a, b));
}

TORCH_LIBRARY_FRAGMENT(toy_probe, m) {
  m.def("noted", [] { return noted; });
  m.def("shift_through_shim", &ShiftThroughShim);
  m.def("neg_out_through_shim", &NegOutThroughShim);
  m.def("pick_flag_through_shim", &PickFlagThroughShim);
  m.def("negated_sum_directly", &NegatedSumDirectly);
  m.def("default_length_directly", [] { return direct::length(); });
}

}  // namespace
}  // namespace toy
