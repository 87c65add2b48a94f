// What jit.py asks of the extension, by name.
#include "targets/host/isa.h"
#include "targets/host/rows.h"

using namespace opwright;

extern "C" {

[[gnu::visibility("default")]] int opwright_active_isa() { return host::ActiveIsa(); }

[[gnu::visibility("default")]] int64_t opwright_rows_workspace_bytes(
    const metadef::Kernel& kernel, const metadef::Tiling& tiling) {
  return host::RowWorkspaceBytes(kernel, tiling);
}
}
