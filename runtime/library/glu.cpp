#include <ATen/ops/glu.h>

#include "runtime/run.h"

OPWRIGHT_DECLARE_OP(Glu);

namespace opwright::library {

at::Tensor& glu_out(const at::Tensor& self, int64_t dim, at::Tensor& out) {
  static const metadef::OpDef& glu = op_host::Glu();
  const int64_t half = self.size(dim) / 2;
  const at::Tensor x = self.narrow(dim, 0, half), gate = self.narrow(dim, half, half);
  if (runtime::TryRunInto(glu, {x, gate}, {}, {&out})) return out;
  return runtime::FallBack<at::_ops::glu_out>::call(self, dim, out);
}

}  // namespace opwright::library
