#include "targets/cuda/elementwise.h"

#include "metadef/broadcast_tiling.h"
#include "targets/cuda/parameters.h"

namespace opwright::cuda {
namespace {

using namespace metadef;

// A vector entry takes no more outer loops than this, which keeps its parameters small.
constexpr int kVectorOuterLoops = 3;

// Whether `operand` can be read in whole vectors along loop `dense`, or not along it at all.
bool FitsVectors(const KernelCall& call, const LoopNest& nest, int operand, int dense, int lanes) {
  const int64_t stride = nest.loops[dense].strides[operand];
  if (stride == 0 && operand < call.input_count) return true;
  int64_t offsets = 0;
  for (int loop = 0; loop < nest.depth; ++loop) {
    if (loop != dense) offsets |= nest.loops[loop].strides[operand];
  }
  return stride == 1 && (offsets & (lanes - 1)) == 0 && IsAligned(call.operands[operand], lanes);
}

}  // namespace

void LaunchElementwiseKernel(Queue queue, const KernelCall& call) {
  const auto& kernel = *static_cast<const ElementwiseKernel*>(call.kernel->handle);
  const auto& tiling = call.tiling->As<BroadcastTiling>();
  const LoopNest& nest = tiling.nest;
  const LoopNest::Loop& columns = nest.loops[0];
  const LoopNest::Loop& rows = nest.loops[tiling.row_loop];

  Parameters parameters;
  for (const int64_t word :
       {columns.extent, tiling.tile_columns, CeilDiv(columns.extent, tiling.tile_columns),
        rows.extent, tiling.tile_rows, CeilDiv(rows.extent, tiling.tile_rows),
        int64_t{nest.depth - 2}}) {
    parameters.Add(word);
  }

  const bool may_transpose =
      call.tiling->key == static_cast<uint64_t>(BroadcastSchedule::kTransposed) &&
      std::max(tiling.tile_rows, tiling.tile_columns) <= kernel.tile_side;
  const auto is_whole_vectors = [&](int64_t count) { return (count & (kernel.lanes - 1)) == 0; };
  bool has_vectors =
      nest.depth - 2 <= kVectorOuterLoops &&
      (is_whole_vectors(tiling.tile_columns) || tiling.tile_columns == columns.extent);
  int shared_bytes = 0;
  for (int i = 0; i < nest.operand_count; ++i) {
    const Operand& operand = call.operands[i];
    const int size = SizeOf(operand.dtype);
    const int tile_bytes = kernel.tile_side * kernel.tile_side * size;
    const bool transposes = may_transpose && i < call.input_count && columns.strides[i] > 1 &&
                            rows.strides[i] == 1 && shared_bytes + tile_bytes <= kSharedBytes;
    const bool is_number = operand.address == nullptr;
    parameters.AddOperand(operand);
    parameters.Add(is_number ? 0 : columns.strides[i] * size);
    parameters.Add(rows.strides[i] * size);
    parameters.Add(transposes ? shared_bytes : -1);
    if (transposes) {
      shared_bytes += tile_bytes;
      has_vectors &= is_whole_vectors(rows.extent | tiling.tile_rows);
    }
    has_vectors &=
        is_number || FitsVectors(call, nest, i, transposes ? tiling.row_loop : 0, kernel.lanes);
  }
  for (int loop = 1; loop < nest.depth; ++loop) {
    if (loop == tiling.row_loop) continue;
    parameters.Add(nest.loops[loop].extent);
    parameters.AddStrides(call.operands, nest.loops[loop].strides);
  }

  const Entry& entry = shared_bytes > 0 ? (has_vectors && is_whole_vectors(columns.extent)
                                               ? kernel.transposing_vector
                                               : kernel.transposing_scalar)
                                        : (has_vectors ? kernel.vector : kernel.scalar);
  entry.Launch(queue, tiling.tile_count, shared_bytes, parameters.data());
}

}  // namespace opwright::cuda
