// PyTorch gives an outside device the CPU's fused attention op, wherever the CPU would use it.
#include <ATen/ops/_scaled_dot_product_flash_attention_for_cpu.h>
#include <ATen/ops/_scaled_dot_product_flash_attention_for_cpu_backward.h>

#include "runtime/run.h"

OPWRIGHT_DECLARE_OP(Attention);
OPWRIGHT_DECLARE_OP(AttentionBackward);

namespace opwright::library {
namespace {

using runtime::FallBack;
using runtime::Results;
using runtime::TryRun;

// What the CPU's kernel demands beyond our op's rules.
bool IsAllowed(double dropout, const std::optional<at::Tensor>& mask) {
  return dropout == 0 && (!mask || !mask->defined() || mask->dim() == 2 || mask->dim() == 4);
}

metadef::Attribute ToAttribute(std::optional<double> scale) {
  return scale ? metadef::Attribute(*scale) : metadef::Attribute();
}

}  // namespace

std::tuple<at::Tensor, at::Tensor> _scaled_dot_product_flash_attention_for_cpu(
    const at::Tensor& query, const at::Tensor& key, const at::Tensor& value, double dropout,
    bool is_causal, const std::optional<at::Tensor>& mask, std::optional<double> scale) {
  if (IsAllowed(dropout, mask)) {
    const Results results =
        TryRun(op_host::Attention(), {query, key, value, mask}, {is_causal, ToAttribute(scale)});
    if (!results.empty()) return {results[0], results[1]};
  }
  return FallBack<at::_ops::_scaled_dot_product_flash_attention_for_cpu>::call(
      query, key, value, dropout, is_causal, mask, scale);
}

std::tuple<at::Tensor, at::Tensor, at::Tensor> _scaled_dot_product_flash_attention_for_cpu_backward(
    const at::Tensor& grad_out, const at::Tensor& query, const at::Tensor& key,
    const at::Tensor& value, const at::Tensor& out, const at::Tensor& logsumexp, double dropout,
    bool is_causal, const std::optional<at::Tensor>& mask, std::optional<double> scale) {
  if (IsAllowed(dropout, mask)) {
    const Results results =
        TryRun(op_host::AttentionBackward(), {query, key, value, mask, out, logsumexp, grad_out},
               {is_causal, ToAttribute(scale)});
    if (!results.empty()) return {results[0], results[1], results[2]};
  }
  return FallBack<at::_ops::_scaled_dot_product_flash_attention_for_cpu_backward>::call(
      grad_out, query, key, value, out, logsumexp, dropout, is_causal, mask, scale);
}

}  // namespace opwright::library
