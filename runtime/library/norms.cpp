// Layer and RMS normalization: PyTorch's arguments, as those of the row programs in
// ops/nn/norms.py.
#include <ATen/OpMathType.h>
#include <ATen/TensorOperators.h>
#include <ATen/native/layer_norm.h>
#include <ATen/ops/_fused_rms_norm_compositeimplicitautograd_dispatch.h>
#include <ATen/ops/native_layer_norm_backward_ops.h>
#include <ATen/ops/native_layer_norm_ops.h>
#include <ATen/ops/rms_norm_compositeimplicitautograd_dispatch.h>

#include <numeric>

#include "runtime/empty.h"
#include "runtime/run.h"

OPWRIGHT_DECLARE_OP(LayerNorm);
OPWRIGHT_DECLARE_OP(LayerNormBackward);
OPWRIGHT_DECLARE_OP(LayerNormWeightBackward);
OPWRIGHT_DECLARE_OP(RmsNorm);
OPWRIGHT_DECLARE_OP(RmsNormBackward);
OPWRIGHT_DECLARE_OP(RmsNormWeightBackward);

namespace opwright::library {
namespace {

using at::Tensor;
using OptionalTensor = std::optional<Tensor>;
using runtime::TryRunInto;

const Tensor& OrUndefined(const OptionalTensor& tensor) {
  return tensor.has_value() ? *tensor : runtime::Argument::kAbsent;
}

// An input's last axes are normalized, and the others are its batch.
class Normalization {
 public:
  // Raises PyTorch's errors for shapes that do not fit.
  Normalization(const Tensor& input, c10::IntArrayRef shape, const OptionalTensor& weight,
                const OptionalTensor& bias = {})
      : input_(input), shape_(shape), weight_(OrUndefined(weight)), bias_(OrUndefined(bias)) {
    at::native::_check_layer_norm_inputs(input, shape, weight_, bias_);
    per_row_.assign(input.sizes().begin(), input.sizes().end() - shape.size());
    per_row_.resize(input.dim(), 1);
  }

  metadef::Attribute Axes() const { return Range(BatchRank(), input_.dim()); }
  metadef::Attribute BatchAxes() const { return Range(0, BatchRank()); }

  at::ScalarType ParameterType() const {
    return (weight_.defined() ? weight_ : bias_.defined() ? bias_ : input_).scalar_type();
  }

  // The parameters agree, and have the input's type or that of its arithmetic.
  bool HasUsualTypes() const {
    const at::ScalarType own = input_.scalar_type(), type = ParameterType();
    return (type == own || type == at::toOpMathType(own)) &&
           (!bias_.defined() || bias_.scalar_type() == type);
  }

  Tensor NewLikeInput() const { return runtime::Empty(input_.sizes(), {}, input_.options()); }
  Tensor NewPerRow(at::ScalarType type) const { return New(per_row_, type); }
  Tensor NewParameter() const { return New(shape_, ParameterType()); }
  Tensor AsPerRow(const Tensor& tensor) const {
    return tensor.sizes() == per_row_ ? tensor : tensor.reshape(per_row_);
  }

  void CheckGradient(const Tensor& grad) const {
    TORCH_CHECK(grad.sizes() == input_.sizes(), "expected a gradient of shape ", input_.sizes(),
                ", but got ", grad.sizes());
  }

 private:
  static std::vector<int64_t> Range(int64_t first, int64_t stop) {
    std::vector<int64_t> axes(stop - first);
    std::iota(axes.begin(), axes.end(), first);
    return axes;
  }

  int64_t BatchRank() const { return input_.dim() - std::ssize(shape_); }
  Tensor New(c10::IntArrayRef sizes, at::ScalarType type) const {
    return runtime::Empty(sizes, {}, input_.options().dtype(type));
  }

  const Tensor& input_;
  const c10::IntArrayRef shape_;
  const Tensor& weight_;
  const Tensor& bias_;
  c10::DimVector per_row_;
};

}  // namespace

std::tuple<Tensor, Tensor, Tensor> native_layer_norm(const Tensor& input, c10::IntArrayRef shape,
                                                     const OptionalTensor& weight,
                                                     const OptionalTensor& bias, double eps) {
  static const metadef::OpDef& op = op_host::LayerNorm();
  const Normalization norm(input, shape, weight, bias);
  const Tensor result = norm.NewLikeInput();
  const Tensor mean = norm.NewPerRow(norm.ParameterType()),
               scale = norm.NewPerRow(norm.ParameterType());
  if (norm.HasUsualTypes() &&
      TryRunInto(op, {input, weight, bias, eps}, {norm.Axes()}, {&result, &mean, &scale})) {
    // The CPU's mean of nothing.
    if (input.numel() == 0) mean.zero_();
    return {result, mean, scale};
  }
  return runtime::FallBack<at::_ops::native_layer_norm>::call(input, shape, weight, bias, eps);
}

std::tuple<Tensor, Tensor, Tensor> native_layer_norm_backward(
    const Tensor& grad, const Tensor& input, c10::IntArrayRef shape, const Tensor& given_mean,
    const Tensor& given_scale, const OptionalTensor& weight, const OptionalTensor& bias,
    std::array<bool, 3> is_wanted) {
  static const metadef::OpDef& for_input = op_host::LayerNormBackward();
  static const metadef::OpDef& for_parameters = op_host::LayerNormWeightBackward();
  const Normalization norm(input, shape, weight, bias);
  norm.CheckGradient(grad);
  const Tensor mean = norm.AsPerRow(given_mean), scale = norm.AsPerRow(given_scale);
  Tensor grad_input, grad_weight, grad_bias;
  bool is_native = norm.HasUsualTypes();
  if (is_native && is_wanted[0]) {
    grad_input = norm.NewLikeInput();
    is_native =
        TryRunInto(for_input, {grad, input, mean, scale, weight}, {norm.Axes()}, {&grad_input});
  }
  if (is_native && (is_wanted[1] || is_wanted[2])) {
    grad_weight = norm.NewParameter(), grad_bias = norm.NewParameter();
    is_native = TryRunInto(for_parameters, {grad, input, mean, scale}, {norm.BatchAxes()},
                           {&grad_weight, &grad_bias});
  }
  if (is_native) {
    return {grad_input, is_wanted[1] ? grad_weight : Tensor(), is_wanted[2] ? grad_bias : Tensor()};
  }
  return runtime::FallBack<at::_ops::native_layer_norm_backward>::call(
      grad, input, shape, given_mean, given_scale, weight, bias, is_wanted);
}

// PyTorch's forward derivative of the fused op has the scale's dtype rather than the result's.
Tensor rms_norm_symint(const Tensor& input, c10::SymIntArrayRef shape, const OptionalTensor& weight,
                       std::optional<double> eps) {
  const auto has_tangent = [](const Tensor& x) { return x.defined() && x._fw_grad(0).defined(); };
  if (!has_tangent(input) && !has_tangent(OrUndefined(weight))) {
    return at::compositeimplicitautograd::rms_norm_symint(input, shape, weight, eps);
  }
  return std::get<0>(at::compositeimplicitautograd::_fused_rms_norm(
      input, C10_AS_INTARRAYREF_SLOW(shape), weight, eps));
}

// The CPU has no kernel for these two, so what we cannot take is spelled out in other ops.

std::tuple<Tensor, Tensor> _fused_rms_norm(const Tensor& input, c10::IntArrayRef shape,
                                           const OptionalTensor& weight,
                                           std::optional<double> eps) {
  static const metadef::OpDef& op = op_host::RmsNorm();
  const Normalization norm(input, shape, weight);
  const at::ScalarType wide = at::toOpMathType(input.scalar_type());
  const double least = wide == at::kDouble ? std::numeric_limits<double>::epsilon()
                                           : std::numeric_limits<float>::epsilon();
  const Tensor result = norm.NewLikeInput(), scale = norm.NewPerRow(wide);
  if (input.is_floating_point() &&
      TryRunInto(op, {input, weight, eps.value_or(least)}, {norm.Axes()}, {&result, &scale})) {
    return {result, scale};
  }
  return at::compositeimplicitautograd::_fused_rms_norm(input, shape, weight, eps);
}

std::tuple<Tensor, Tensor> _fused_rms_norm_backward(const Tensor& grad, const Tensor& input,
                                                    c10::IntArrayRef shape,
                                                    const Tensor& given_scale,
                                                    const OptionalTensor& weight,
                                                    std::array<bool, 2> is_wanted) {
  static const metadef::OpDef& for_input = op_host::RmsNormBackward();
  static const metadef::OpDef& for_weight = op_host::RmsNormWeightBackward();
  const Normalization norm(input, shape, weight);
  norm.CheckGradient(grad);
  const Tensor scale = norm.AsPerRow(given_scale);
  Tensor grad_input, grad_weight;
  if (is_wanted[0]) {
    grad_input = norm.NewLikeInput();
    if (!TryRunInto(for_input, {grad, input, scale, weight}, {norm.Axes()}, {&grad_input})) {
      const Tensor weighted = OrUndefined(weight).defined() ? grad * weight->conj() : grad;
      const Tensor normal = (input * scale).conj();
      const auto axes = std::get<std::vector<int64_t>>(norm.Axes());
      grad_input.copy_((weighted - normal * (weighted * normal).mean(axes, true)) * scale.conj());
    }
  }
  if (is_wanted[1]) {
    grad_weight = norm.NewParameter();
    if (!TryRunInto(for_weight, {grad, input, scale}, {norm.BatchAxes()}, {&grad_weight})) {
      grad_weight.copy_((grad * (input * scale).conj()).sum_to_size(shape));
    }
  }
  return {grad_input, grad_weight};
}

}  // namespace opwright::library
