// The out kernels behind PyTorch's metas, which check all but the targets' values.
#include <ATen/ops/nll_loss_backward.h>
#include <ATen/ops/nll_loss_forward.h>

#include "runtime/library/indices.h"
#include "runtime/run.h"

OPWRIGHT_DECLARE_OP(NllLoss);
OPWRIGHT_DECLARE_OP(NllLossBackward);

namespace opwright::library {
namespace {

using runtime::FallBack;
using runtime::TryRunInto;

// False where the CPU has to decide. It raises for a target that is out of range.
bool AreTargetsValid(const at::Tensor& scores, const at::Tensor& targets, int64_t ignored) {
  if (targets.scalar_type() != at::kLong && targets.scalar_type() != at::kByte) return false;
  if (targets.numel() != (scores.dim() == 1 ? 1 : scores.size(0)) || targets.is_cpu()) return false;
  if (AreInRange(targets, scores.size(-1), ignored)) return true;
  runtime::HostMirror mirror;
  at::nll_loss_forward(mirror.View(scores), mirror.View(targets), {}, at::Reduction::Sum, ignored);
  return false;
}

}  // namespace

std::tuple<at::Tensor&, at::Tensor&> nll_loss_forward_out(
    const at::Tensor& scores, const at::Tensor& targets, const std::optional<at::Tensor>& weights,
    int64_t reduction, int64_t ignored, at::Tensor& loss, at::Tensor& total_weight) {
  if (AreTargetsValid(scores, targets, ignored) &&
      TryRunInto(op_host::NllLoss(), {scores, targets, weights}, {reduction, ignored},
                 {&loss, &total_weight})) {
    return {loss, total_weight};
  }
  return FallBack<at::_ops::nll_loss_forward_output>::call(scores, targets, weights, reduction,
                                                           ignored, loss, total_weight);
}

at::Tensor& nll_loss_backward_out(const at::Tensor& grad, const at::Tensor& scores,
                                  const at::Tensor& targets,
                                  const std::optional<at::Tensor>& weights, int64_t reduction,
                                  int64_t ignored, const at::Tensor& total_weight,
                                  at::Tensor& grad_scores) {
  if (AreTargetsValid(scores, targets, ignored) &&
      TryRunInto(op_host::NllLossBackward(), {scores, targets, weights, grad, total_weight},
                 {reduction, ignored}, {&grad_scores})) {
    return grad_scores;
  }
  return FallBack<at::_ops::nll_loss_backward_grad_input>::call(
      grad, scores, targets, weights, reduction, ignored, total_weight, grad_scores);
}

}  // namespace opwright::library
