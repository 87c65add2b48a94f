#pragma once

#include <dnnl.hpp>

namespace opwright::host::onednn {

// Call it before anything else in oneDNN: the first call limits it to the active instruction set.
const dnnl::engine& Engine();

}  // namespace opwright::host::onednn
