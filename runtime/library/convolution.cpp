// PyTorch checks a convolution's arguments and makes 1-d ones 2-d, and then calls these.
#include <ATen/native/ConvUtils.h>
#include <ATen/ops/convolution.h>
#include <ATen/ops/convolution_backward.h>

#include "runtime/run.h"

OPWRIGHT_DECLARE_OP(Convolution);
OPWRIGHT_DECLARE_OP(ConvolutionWeightGrad);

namespace opwright::library {
namespace {

using runtime::FallBack;
using runtime::Results;
using runtime::TryRun;

// As on the CPU, either operand makes the whole call channels-last.
at::MemoryFormat FormatOf(const at::Tensor& input, const at::Tensor& weight) {
  const at::MemoryFormat format = input.suggest_memory_format();
  return format != at::MemoryFormat::Contiguous ? format : weight.suggest_memory_format();
}

// The CPU has transposed and dilated convolutions for no integer type but int64.
bool CpuRefuses(at::ScalarType dtype, bool transposed, at::IntArrayRef dilation) {
  return !at::isFloatingType(dtype) && dtype != at::kLong &&
         (transposed || std::ranges::max(dilation) > 1);
}

// How much of the end of each padded axis of `image` no window reaches.
std::vector<int64_t> UnseenEnds(const at::Tensor& image, const at::Tensor& weight,
                                at::IntArrayRef stride, at::IntArrayRef padding,
                                at::IntArrayRef dilation) {
  std::vector<int64_t> ends;
  for (size_t axis = 0; axis < stride.size(); ++axis) {
    const int64_t window = dilation[axis] * (weight.size(axis + 2) - 1) + 1;
    ends.push_back((image.size(axis + 2) + 2 * padding[axis] - window) % stride[axis]);
  }
  return ends;
}

}  // namespace

at::Tensor convolution_overrideable(const at::Tensor& input, const at::Tensor& weight,
                                    const std::optional<at::Tensor>& bias, at::IntArrayRef stride,
                                    at::IntArrayRef padding, at::IntArrayRef dilation,
                                    bool transposed, at::IntArrayRef output_padding,
                                    int64_t groups) {
  if (!CpuRefuses(input.scalar_type(), transposed, dilation)) {
    const at::MemoryFormat format = FormatOf(input, weight);
    const at::Tensor dense_bias = bias && bias->defined() ? bias->contiguous() : at::Tensor();
    const Results results = TryRun(
        op_host::Convolution(), {input.contiguous(format), weight.contiguous(format), dense_bias},
        {stride.vec(), padding.vec(), dilation.vec(), groups, transposed,
         transposed ? output_padding.vec() : std::vector<int64_t>(stride.size())});
    if (!results.empty()) return results[0];
  }
  return FallBack<at::_ops::convolution>::call(input, weight, bias, stride, padding, dilation,
                                               transposed, output_padding, groups);
}

std::tuple<at::Tensor, at::Tensor, at::Tensor> convolution_backward_overrideable(
    const at::Tensor& grad_output, const at::Tensor& input, const at::Tensor& weight,
    at::IntArrayRef stride, at::IntArrayRef padding, at::IntArrayRef dilation, bool transposed,
    at::IntArrayRef output_padding, int64_t groups, std::array<bool, 3> output_mask) {
  const auto fall_back = [&] {
    return FallBack<at::_ops::convolution_backward>::call(grad_output, input, weight, std::nullopt,
                                                          stride, padding, dilation, transposed,
                                                          output_padding, groups, output_mask);
  };
  const std::vector<int64_t> output_sizes =
      transposed
          ? at::native::conv_input_size(input.sizes(), weight.sizes(), padding, output_padding,
                                        stride, dilation, groups)
          : at::native::conv_output_size(input.sizes(), weight.sizes(), padding, stride, dilation);
  if (grad_output.sizes() != output_sizes || !input.is_floating_point()) return fall_back();

  const at::MemoryFormat format = FormatOf(input, weight);
  const at::Tensor grad = grad_output.contiguous(format), dense_weight = weight.contiguous(format);
  at::Tensor grad_input, grad_weight, grad_bias;
  if (output_mask[0]) {
    const Results results = TryRun(
        op_host::Convolution(), {grad, dense_weight, at::Tensor()},
        {stride.vec(), padding.vec(), dilation.vec(), groups, !transposed,
         transposed ? output_padding.vec() : UnseenEnds(input, weight, stride, padding, dilation)});
    if (results.empty()) return fall_back();
    grad_input = results[0];
  }
  if (output_mask[1]) {
    const at::Tensor dense_input = input.contiguous(format);
    const Results results =
        TryRun(op_host::ConvolutionWeightGrad(),
               {transposed ? grad : dense_input, transposed ? dense_input : grad, dense_weight},
               {stride.vec(), padding.vec(), dilation.vec(), groups});
    if (results.empty()) return fall_back();
    grad_weight = results[0];
  }
  if (output_mask[2]) {
    at::DimVector all_but_channels = {0};
    for (int64_t axis = 2; axis < grad.dim(); ++axis) all_but_channels.push_back(axis);
    grad_bias = grad.sum(at::IntArrayRef(all_but_channels));
  }
  return {grad_input, grad_weight, grad_bias};
}

}  // namespace opwright::library
