#pragma once

namespace opwright::runtime {

// Lets torch.distributed take device tensors over gloo, which knows only CPU and CUDA ones.
void RouteCollectivesToGloo();

}  // namespace opwright::runtime
