// Launches the SIMT template's PTX, from select_simt_cuda.py.
#include <bit>

#include "ops/math/select/op_kernel/register_simt.h"
#include "targets/cuda/cuda_kernel.h"

extern "C" const char opwright_select_simt1_ptx[], opwright_select_simt2_ptx[],
    opwright_select_simt4_ptx[], opwright_select_simt8_ptx[], opwright_select_simt16_ptx[];

namespace opwright::ops {
namespace {

constinit const cuda::Entry kEntries[] = {
    {"select_simt1", opwright_select_simt1_ptx},   {"select_simt2", opwright_select_simt2_ptx},
    {"select_simt4", opwright_select_simt4_ptx},   {"select_simt8", opwright_select_simt8_ptx},
    {"select_simt16", opwright_select_simt16_ptx},
};

void Launch(cuda::Queue queue, const metadef::KernelCall& call) {
  const auto& tiling = call.tiling->As<SelectSimtTiling>();
  const metadef::Operand& condition = call.operands[0];
  const struct {
    SelectSimtTiling tiling;
    void *condition, *x, *y, *out;
    int64_t number;  // The condition, where it has no address.
  } parameters = {tiling,
                  condition.address,
                  call.operands[1].address,
                  call.operands[2].address,
                  call.operands[3].address,
                  condition.address == nullptr && condition.number[0] != std::byte{0}};
  kEntries[std::countr_zero<uint64_t>(tiling.word_bytes)].Launch(queue, call.tiling->block_count, 0,
                                                                 &parameters);
}

constexpr cuda::CudaKernel kKernel = {Launch};

OPWRIGHT_AT_LOAD(RegisterSelectSimtKernel(&kKernel));

}  // namespace
}  // namespace opwright::ops
