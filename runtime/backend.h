#pragma once

namespace opwright::runtime {

// Gives PyTorch the allocator, the hooks and the remaining fallbacks. Call it once, after the
// extension has loaded.
void InstallBackend();

}  // namespace opwright::runtime
