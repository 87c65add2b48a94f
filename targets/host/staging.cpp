#include "targets/host/staging.h"

#include <atomic>
#include <memory>

#include "metadef/broadcast_tiling.h"
#include "metadef/op_def.h"
#include "targets/host/elementwise.h"

namespace opwright::host {

using namespace metadef;

Loop* UnaryLoop(const char* op, DataType from, DataType to) {
  TensorDesc input;
  input.dtype = from;
  const Kernel& kernel = *FindOp(op)->kernels().Find(to, kFirstBroadcastKey, {&input, 1});
  return static_cast<const ElementwiseKernel*>(kernel.handle)->loops[ActiveIsa()];
}

Loop* CastLoop(DataType from, DataType to) {
  static std::atomic<Loop*> known[kDataTypeLimit][kDataTypeLimit];
  std::atomic<Loop*>& loop = known[static_cast<int>(from)][static_cast<int>(to)];
  if (loop.load(std::memory_order_relaxed) == nullptr) loop = UnaryLoop("Cast", from, to);
  return loop.load(std::memory_order_relaxed);
}

std::byte* LocalMemory() {
  struct alignas(64) Memory {
    std::byte bytes[kLocalMemoryBytes];
  };
  thread_local const auto memory = std::make_unique_for_overwrite<Memory>();
  return memory->bytes;
}

Plane StagedOperand::BringIn(Grid grid, const Piece& piece) const {
  const bool is_converted = own_type != loop_type;
  if (is_rearranged) {
    const bool one_row = !piece.packs_rows && grid.row_stride == 0;
    const Grid dense = {is_converted ? scratch : buffer, one_row ? 0 : piece.columns, 1};
    Rearrange(dense, grid, one_row ? 1 : piece.rows, piece.columns, SizeOf(own_type));
    grid = dense;
  }
  if (!is_converted) return PlaneOf(grid, SizeOf(own_type));
  // What is broadcast is converted once.
  const int64_t rows = grid.row_stride == 0 ? 1 : piece.loop_rows();
  const int64_t columns = grid.column_stride == 0 ? 1 : piece.loop_columns();
  const Plane planes[] = {
      PlaneOf(grid, SizeOf(own_type)),
      PlaneOf({buffer, rows == 1 ? 0 : columns, grid.column_stride}, SizeOf(loop_type))};
  Run(CastLoop(own_type, loop_type), planes, rows, columns);
  return planes[1];
}

void StagedOperand::SendOut(const Grid& grid, const Piece& piece) const {
  const bool is_converted = own_type != loop_type;
  const Grid dense = {is_converted ? scratch : buffer, piece.columns, 1};
  if (is_converted) {
    const Plane planes[] = {Room(piece), PlaneOf(is_rearranged ? dense : grid, SizeOf(own_type))};
    Run(CastLoop(loop_type, own_type), planes, piece.loop_rows(), piece.loop_columns());
  }
  if (is_rearranged) Rearrange(grid, dense, piece.rows, piece.columns, SizeOf(own_type));
}

}  // namespace opwright::host
