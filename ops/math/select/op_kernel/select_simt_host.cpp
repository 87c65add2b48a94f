// The SIMT template's kernel for a CPU core, which plays a block's threads one after another.
#include <cstring>

#include "metadef/op_def.h"
#include "ops/math/select/op_host/select_simt.h"
#include "targets/host/host_kernel.h"

namespace opwright::ops {
namespace {

using namespace metadef;

void RunBlock(const KernelCall& call, int64_t block) {
  const auto& tiling = call.tiling->As<SelectSimtTiling>();
  const std::byte* condition = host::DataOf(call.operands[0]);
  const std::byte* sides[] = {host::DataOf(call.operands[2]), host::DataOf(call.operands[1])};
  std::byte* out = host::DataOf(call.operands[3]);
  const int64_t word = tiling.word_bytes;
  const bool streams = host::OutgrowsCache(2 * tiling.rows * tiling.row_words * word);

  const auto copy_row = [&](int64_t row, int64_t first, int64_t last) {
    const std::byte* side = sides[condition[row * tiling.condition_stride] != std::byte{0}];
    if (side == out) return;
    if (tiling.row_threads == 1) {
      host::CopyRun(out + first * word, side + first * word, (last - first) * word, streams);
      return;
    }
    for (int64_t index = first; index < last; index += tiling.row_threads) {
      std::memcpy(out + index * word, side + index * word, word);
    }
  };
  for (int64_t thread = 0; thread < tiling.row_threads * tiling.thread_rows; ++thread) {
    ForEachRowOfThread(tiling, block, thread, copy_row);
  }
  if (streams) host::FinishStreaming();
}

constexpr host::HostKernel kKernel = {RunBlock};

// Words have no type, so one kernel serves them all.
void Register() {
  for (int code = 0; code < kDataTypeLimit; ++code) {
    const auto type = static_cast<DataType>(code);
    if (KindOf(type) == TypeKind::kOther) continue;
    RegisterOp("Select").kernels().Add({
        .compute_type = type,
        .first_key = kSelectSimtKey + 1,
        .last_key = kSelectSimtKey + kSelectSimtWidestWord,
        .operand_types = {DataType::kBool, type, type, type},
        .handle = &kKernel,
    });
  }
}

OPWRIGHT_AT_LOAD(Register());

}  // namespace
}  // namespace opwright::ops
