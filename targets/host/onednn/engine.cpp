#include "targets/host/onednn/engine.h"

#include "targets/host/isa.h"

namespace opwright::host::onednn {

const dnnl::engine& Engine() {
  // Never destroyed: a stream may still be running kernels while the process exits.
  static const dnnl::engine& engine = *[] {
    // This fails, harmlessly, if something else in the process has used oneDNN first.
    if (ActiveIsa() == kBaseline) dnnl_set_max_cpu_isa(dnnl_cpu_isa_sse41);
    if (ActiveIsa() == kAvx2) dnnl_set_max_cpu_isa(dnnl_cpu_isa_avx2);
    return new dnnl::engine(dnnl::engine::kind::cpu, 0);
  }();
  return engine;
}

}  // namespace opwright::host::onednn
