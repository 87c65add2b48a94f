// The generated wrappers check the arguments and prepare `out`, so a kernel only computes.
#include "tiny/kernels.h"

#include <ATen/ops/mul.h>

#include "device.h"

namespace tiny {

at::Tensor& mul_out(const at::Tensor& self, const at::Tensor& other, at::Tensor& out) {
  at::Tensor result = OnCpu(out);
  at::mul_out(result, OnCpu(self), OnCpu(other));
  return out;
}

opwright::OutputSpec halve_shape(const at::Tensor& x) { return {x.sym_sizes(), x.scalar_type()}; }

at::Tensor& halve_out(const at::Tensor& x, at::Tensor& out) {
  OnCpu(out).copy_(OnCpu(x).div(2));
  return out;
}

}  // namespace tiny
