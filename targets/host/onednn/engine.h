#pragma once

#include <dnnl.hpp>

namespace opwright::host::onednn {

inline const dnnl::engine& Engine() {
  // Never destroyed: a stream may still be running kernels while the process exits.
  static const auto& engine = *new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

}  // namespace opwright::host::onednn
