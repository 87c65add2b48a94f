#include <ATen/MemoryOverlap.h>
#include <ATen/native/Resize.h>
#include <ATen/ops/embedding_dense_backward.h>
#include <ATen/ops/index_select.h>

#include "runtime/library/indices.h"
#include "runtime/run.h"

OPWRIGHT_DECLARE_OP(IndexSelect);
OPWRIGHT_DECLARE_OP(EmbeddingBackward);

namespace opwright::library {
namespace {

using runtime::FallBack;
using runtime::Results;
using runtime::TryRun;

Results TryIndexSelect(const at::Tensor& self, int64_t dim, const at::Tensor& index) {
  const int64_t axis = c10::maybe_wrap_dim(dim, self.dim());
  const bool is_index = index.scalar_type() == at::kLong || index.scalar_type() == at::kInt;
  if (!is_index || index.dim() > 1 || (self.dim() == 0 && index.numel() != 1)) return {};
  if (!AreInRange(index, self.dim() == 0 ? 1 : self.size(axis))) {
    // The CPU raises, with a type and a text that depend on the axis.
    runtime::HostMirror mirror;
    mirror.View(self).index_select(dim, mirror.View(index));
    return {};
  }
  const at::Tensor table = self.dim() == 0  ? self.view(1)
                           : self.dim() > 2 ? self.contiguous()
                                            : self;
  const at::Tensor indices = index.dim() == 0 ? index.to(self.device()).view(1) : index;
  Results results = TryRun(op_host::IndexSelect(), {table, indices}, {axis});
  if (!results.empty() && self.dim() == 0) results[0].squeeze_();
  return results;
}

}  // namespace

at::Tensor index_select(const at::Tensor& self, int64_t dim, const at::Tensor& index) {
  const Results results = TryIndexSelect(self, dim, index);
  return results.empty() ? FallBack<at::_ops::index_select>::call(self, dim, index) : results[0];
}

at::Tensor& index_select_out(const at::Tensor& self, int64_t dim, const at::Tensor& index,
                             at::Tensor& out) {
  at::assert_no_internal_overlap(out);
  at::assert_no_overlap(out, self);
  at::assert_no_overlap(out, index);
  const Results results =
      out.scalar_type() == self.scalar_type() ? TryIndexSelect(self, dim, index) : Results();
  if (results.empty()) return FallBack<at::_ops::index_select_out>::call(self, dim, index, out);
  at::native::resize_output(out, results[0].sizes());
  return out.copy_(results[0]);
}

// Its kernel passes over an index that is out of range, as the CPU's does.
at::Tensor embedding_dense_backward(const at::Tensor& grad, const at::Tensor& indices,
                                    int64_t table_rows, int64_t padding_row, bool scales_by_count) {
  if (grad.dim() > 0) {
    const int64_t count = indices.numel();
    const Results results = TryRun(op_host::EmbeddingBackward(),
                                   {grad.reshape({count, grad.size(-1)}), indices.reshape(count)},
                                   {table_rows, padding_row, scales_by_count});
    if (!results.empty()) return results[0];
  }
  return FallBack<at::_ops::embedding_dense_backward>::call(grad, indices, table_rows, padding_row,
                                                            scales_by_count);
}

}  // namespace opwright::library
