#include "ops/math/select/op_host/select_simt.h"

#include <bit>

#include "metadef/loop_nest.h"

namespace opwright::ops {
namespace {

using namespace metadef;

enum OperandIndex { kCondition, kX, kY, kOut };

constexpr int64_t kBytesPerThread = 64;

// A quick test that spares most calls the loop nest.
bool HasOneConditionEach(const TensorDesc& condition, const TensorDesc& out) {
  if (condition.shape.rank() != out.shape.rank()) return false;
  for (int axis = 0; axis < out.shape.rank(); ++axis) {
    if (condition.shape.extent(axis) != out.shape.extent(axis)) return false;
    if (condition.strides[axis] == 0) return false;
  }
  return true;
}

Verdict Tile(const TilingContext& context, Tiling& tiling) {
#if METADEF_VERSION_NUM >= 90200000
  if (context.GetPcieThroughFlag()) {
    return Verdict::Decline("an operand is in host memory, which threads may not read one by one");
  }
#endif
  const std::span<const TensorDesc> operands = context.operands();
  const TensorDesc& out = operands[kOut];
  if (HasOneConditionEach(operands[kCondition], out)) {
    return Verdict::Decline("each element has a condition of its own");
  }
  if (operands[kX].dtype != out.dtype || operands[kY].dtype != out.dtype) {
    return Verdict::Decline("a side needs converting");
  }

  // Merging leaves two loops only if the condition also keeps step with every leading dimension.
  LoopNest nest;
  if (!BuildLoopNest(context, nest) || nest.depth > 2 || nest.loops[0].strides[kCondition] != 0) {
    return Verdict::Decline("the data is not [A, B] with one condition a row");
  }
  const LoopNest::Loop& row = nest.loops[0];
  const bool has_rows = nest.depth == 2;
  const int64_t row_bytes = row.extent * SizeOf(out.dtype);
  int64_t word_bytes = std::min<int64_t>(row_bytes & -row_bytes, kSelectSimtWidestWord);
  for (const int operand : {kX, kY, kOut}) {
    if (row.strides[operand] != 1 || (has_rows && nest.loops[1].strides[operand] != row.extent)) {
      return Verdict::Decline("a side or the output is broadcast or has gaps");
    }
    word_bytes = std::min<int64_t>(word_bytes, operands[operand].alignment);
  }
  if (row_bytes < kSelectSimtShortestRowBytes) return Verdict::Decline("the rows are too short");

  const Platform& platform = context.platform();
  SelectSimtTiling& data = tiling.Emplace<SelectSimtTiling>();
  data.rows = has_rows ? nest.loops[1].extent : 1;
  data.condition_stride = has_rows ? nest.loops[1].strides[kCondition] : 0;
  data.word_bytes = word_bytes;
  data.row_words = row_bytes / word_bytes;
  data.row_threads =
      std::min<int64_t>(platform.threads_per_core, std::bit_ceil<uint64_t>(data.row_words));
  data.thread_rows = platform.threads_per_core / data.row_threads;
  const int64_t words = data.rows * data.row_words;
  // A chip with threads hides the latency of memory behind many small blocks.
  data.words_per_block =
      platform.threads_per_core > 1
          ? platform.threads_per_core * kBytesPerThread / std::max<int64_t>(word_bytes, 4)
          : CeilDiv(words, CoresFor(2 * data.rows * row_bytes, platform));
  tiling.block_count = CeilDiv(words, data.words_per_block);
  tiling.key = kSelectSimtKey + word_bytes;
  return Verdict::Capable();
}

TilingFields Describe(const Tiling& tiling) {
  const auto& data = tiling.As<SelectSimtTiling>();
  return {{"rows", data.rows},
          {"row_words", data.row_words},
          {"word_bytes", data.word_bytes},
          {"words_per_block", data.words_per_block},
          {"threads", std::vector{data.thread_rows, data.row_threads}}};
}

}  // namespace

constinit const TilingTemplate kSelectSimtTemplate = {"simt", Tile, Describe};

}  // namespace opwright::ops
