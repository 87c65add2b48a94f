#include <ATen/ops/addmv.h>

#include "runtime/run.h"

OPWRIGHT_DECLARE_OP(AddMatmul);

namespace opwright::library {

// A vector is a matrix of one column.
at::Tensor& addmv_out(const at::Tensor& self, const at::Tensor& mat, const at::Tensor& vec,
                      const at::Scalar& beta, const at::Scalar& alpha, at::Tensor& out) {
  const at::Tensor addend = self.unsqueeze(-1), right = vec.unsqueeze(1), column = out.unsqueeze(1);
  if (runtime::TryRunInto(op_host::AddMatmul(), {addend, mat, right, beta, alpha}, {}, {&column})) {
    return out;
  }
  return runtime::FallBack<at::_ops::addmv_out>::call(self, mat, vec, beta, alpha, out);
}

}  // namespace opwright::library
