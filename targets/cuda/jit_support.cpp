// What jit.py asks of the extension, by name. Its kernels last as long as the process.
#include <cstring>

#include "targets/cuda/emitted.h"

using namespace opwright;
using namespace opwright::cuda;

namespace {

// `texts` holds each entry's name and PTX.
Entry CopyOf(const char* const* texts, int index) {
  return {strdup(texts[2 * index]), strdup(texts[2 * index + 1])};
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

const void* opwright_define_elementwise_ptx(int lanes, int tile_side, const char* const* texts) {
  return new ElementwiseKernel{
      {LaunchElementwiseKernel}, lanes,           tile_side, CopyOf(texts, 0), CopyOf(texts, 1),
      CopyOf(texts, 2),          CopyOf(texts, 3)};
}

const void* opwright_define_row_ptx(int lanes, uint32_t element_operands, int sweeps,
                                    int reductions, int most_at_once, const char* const* texts) {
  return new RowKernel{{LaunchRowKernel}, lanes,        element_operands, sweeps,
                       reductions,        most_at_once, CopyOf(texts, 0), CopyOf(texts, 1)};
}

int64_t opwright_row_ptx_workspace_bytes(const metadef::Kernel& kernel,
                                         const metadef::Tiling& tiling) {
  return RowWorkspaceBytes(kernel, tiling);
}

}  // extern "C"
#pragma GCC visibility pop
