#include "targets/host/elementwise.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <memory>

#include "metadef/broadcast_tiling.h"
#include "metadef/op_def.h"
#include "targets/host/rearrange.h"

namespace opwright::host {
namespace {

using namespace metadef;

ElementwiseLoop* LoopOf(const Kernel& kernel) {
  return static_cast<const ElementwiseKernel*>(kernel.handle)->loops[ActiveIsa()];
}

// Cast's kernels also convert other ops' operands.
ElementwiseLoop* CastLoop(DataType from, DataType to) {
  static std::atomic<ElementwiseLoop*> known[kDataTypeLimit][kDataTypeLimit];
  std::atomic<ElementwiseLoop*>& loop = known[static_cast<int>(from)][static_cast<int>(to)];
  if (loop.load(std::memory_order_relaxed) == nullptr) {
    const TensorDesc input = {from};
    loop = LoopOf(*FindOp("Cast")->kernels().Find(to, kFirstBroadcastKey, {&input, 1}));
  }
  return loop.load(std::memory_order_relaxed);
}

std::byte* LocalMemory() {
  struct alignas(64) Memory {
    std::byte bytes[kLocalMemoryBytes];
  };
  thread_local const auto memory = std::make_unique_for_overwrite<Memory>();
  return memory->bytes;
}

Plane PlaneOf(const Grid& grid, int element_bytes) {
  return {grid.data, grid.row_stride * element_bytes, -grid.column_stride};
}

// One call, as the emitted loop sees it.
class Job {
 public:
  explicit Job(const KernelCall& call)
      : call(call),
        tiling(call.tiling->As<BroadcastTiling>()),
        count(static_cast<int>(call.operands.size())),
        packs_rows(call.tiling->key == static_cast<uint64_t>(BroadcastSchedule::kShortRows)) {}

  int ElementBytes(int i) const { return SizeOf(call.operands[i].dtype); }
  bool IsConverted(int i) const { return call.operands[i].dtype != call.kernel->operand_types[i]; }

  // Whether the loop cannot follow the operand's strides. Packed rows are one long row to it.
  bool IsRearranged(int i) const {
    const LoopNest::Loop& columns = tiling.nest.loops[0];
    const int64_t stride = columns.strides[i];
    if (stride > 1 || (stride == 0 && i >= call.input_count)) return true;
    return packs_rows && tiling.nest.loops[tiling.row_loop].strides[i] != stride * columns.extent;
  }

  Grid GridOf(int i, const Tile& tile, int64_t row = 0, int64_t column = 0) const {
    const int64_t row_stride = tiling.nest.loops[tiling.row_loop].strides[i];
    const int64_t column_stride = tiling.nest.loops[0].strides[i];
    const int64_t offset = tile.offsets[i] + row * row_stride + column * column_stride;
    return {DataOf(call.operands[i]) + offset * ElementBytes(i), row_stride, column_stride};
  }

  void RunLoop(const Plane* planes, int64_t rows, int64_t columns, bool streams) const {
    LoopOf (*call.kernel)(planes, rows, columns, streams);
  }

  bool ShouldStream() const {
    const int output = call.input_count;
    if (count != output + 1 || !OutgrowsCache(tiling.nest.ElementCount() * count * sizeof(double)))
      return false;
    const void* address = call.operands[output].address;
    if (IsRearranged(output) || IsConverted(output) ||
        reinterpret_cast<uintptr_t>(address) % ElementBytes(output) != 0) {
      return false;
    }
    int64_t bytes = 0;
    for (int i = 0; i < count; ++i) {
      // An in-place op has just read the lines that it writes.
      if (i != output && call.operands[i].address == address) return false;
      int64_t distinct = ElementBytes(i);
      for (const LoopNest::Loop& loop : std::span(tiling.nest.loops, tiling.nest.depth)) {
        if (loop.strides[i] != 0) distinct *= loop.extent;
      }
      bytes += distinct;
    }
    return OutgrowsCache(bytes);
  }

  // Whether a run of the output is worth streaming, given that the call is.
  bool CanStream(const Plane& output, int64_t rows, int64_t columns) const {
    const int64_t bytes = columns * ElementBytes(call.input_count);
    const int64_t edges =
        reinterpret_cast<intptr_t>(output.data) | bytes | (rows > 1 ? output.row_bytes : 0);
    return IsWorthStreaming(bytes, edges);
  }

  const KernelCall& call;
  const BroadcastTiling& tiling;
  const int count;
  const bool packs_rows;
};

// Passes the operands that the loop cannot take as they lie, for their strides or their type,
// through local memory, a piece of a tile at a time.
class Stager {
 public:
  Stager(const Job& job, bool streams) : job_(job), streams_(streams) {
    int widest = 0;
    for (int i = 0; i < job.count; ++i) {
      // A single input may be wider than tiling knew, but takes next to no room.
      if (job.call.kernel->single_inputs >> i & 1) continue;
      widest = std::max({widest, job.ElementBytes(i), SizeOf(LoopType(i))});
    }
    buffer_bytes_ = job.tiling.local_elements * widest;
    if ((job.count + 1) * buffer_bytes_ > kLocalMemoryBytes) std::abort();
  }

  void Run(const Tile& tile) const {
    const int64_t room = job_.tiling.local_elements;
    const int64_t columns = std::min(tile.columns, room);
    const int64_t rows = tile.rows * columns <= room ? tile.rows : room / columns;
    for (int64_t row = 0; row < tile.rows; row += rows) {
      for (int64_t column = 0; column < tile.columns; column += columns) {
        RunPiece(tile, row, column, std::min(rows, tile.rows - row),
                 std::min(columns, tile.columns - column));
      }
    }
  }

 private:
  struct Piece {
    int64_t rows, columns;
    int64_t loop_rows, loop_columns;
  };

  DataType OwnType(int i) const { return job_.call.operands[i].dtype; }
  DataType LoopType(int i) const { return job_.call.kernel->operand_types[i]; }
  std::byte* BufferOf(int i) const { return scratch_ + (i + 1) * buffer_bytes_; }

  void RunPiece(const Tile& tile, int64_t row, int64_t column, int64_t rows,
                int64_t columns) const {
    const Piece piece = job_.packs_rows ? Piece{rows, columns, 1, rows * columns}
                                        : Piece{rows, columns, rows, columns};
    const int inputs = job_.call.input_count;
    Plane planes[kMaxOperands];
    for (int i = 0; i < job_.count; ++i) {
      const Grid grid = job_.GridOf(i, tile, row, column);
      if (!job_.IsRearranged(i) && !job_.IsConverted(i)) {
        planes[i] = PlaneOf(grid, job_.ElementBytes(i));
      } else if (i < inputs) {
        planes[i] = BringIn(i, grid, piece);
      } else {
        planes[i] = PlaneOf({BufferOf(i), columns, 1}, SizeOf(LoopType(i)));
      }
    }
    job_.RunLoop(planes, piece.loop_rows, piece.loop_columns,
                 streams_ && job_.CanStream(planes[inputs], piece.loop_rows, piece.loop_columns));
    for (int i = inputs; i < job_.count; ++i) {
      if (planes[i].data == BufferOf(i))
        SendOut(i, planes[i], job_.GridOf(i, tile, row, column), piece);
    }
  }

  Plane BringIn(int i, Grid grid, const Piece& piece) const {
    if (job_.IsRearranged(i)) {
      const bool one_row = !job_.packs_rows && grid.row_stride == 0;
      const Grid dense = {job_.IsConverted(i) ? scratch_ : BufferOf(i), one_row ? 0 : piece.columns,
                          1};
      Rearrange(dense, grid, one_row ? 1 : piece.rows, piece.columns, job_.ElementBytes(i));
      grid = dense;
    }
    if (!job_.IsConverted(i)) return PlaneOf(grid, job_.ElementBytes(i));
    // What is broadcast is converted once.
    const int64_t rows = grid.row_stride == 0 ? 1 : piece.loop_rows;
    const int64_t columns = grid.column_stride == 0 ? 1 : piece.loop_columns;
    const Plane converted =
        PlaneOf({BufferOf(i), rows == 1 ? 0 : columns, grid.column_stride}, SizeOf(LoopType(i)));
    const Plane planes[] = {PlaneOf(grid, job_.ElementBytes(i)), converted};
    CastLoop(OwnType(i), LoopType(i))(planes, rows, columns, false);
    return converted;
  }

  void SendOut(int i, const Plane& result, const Grid& grid, const Piece& piece) const {
    const bool is_rearranged = job_.IsRearranged(i);
    const Grid dense = {job_.IsConverted(i) ? scratch_ : BufferOf(i), piece.columns, 1};
    if (job_.IsConverted(i)) {
      const Plane planes[] = {result, PlaneOf(is_rearranged ? dense : grid, job_.ElementBytes(i))};
      CastLoop(LoopType(i), OwnType(i))(planes, piece.loop_rows, piece.loop_columns, false);
    }
    if (is_rearranged) Rearrange(grid, dense, piece.rows, piece.columns, job_.ElementBytes(i));
  }

  const Job& job_;
  const bool streams_;
  std::byte* const scratch_ = LocalMemory();
  int64_t buffer_bytes_;
};

}  // namespace

void RunElementwiseBlock(const KernelCall& call, int64_t block) {
  const Job job(call);
  bool is_direct = true;
  for (int i = 0; i < job.count; ++i) is_direct &= !job.IsConverted(i) && !job.IsRearranged(i);
  const bool streams = job.ShouldStream();

  if (is_direct) {
    ForEachTile(job.tiling, block, [&](const Tile& tile) {
      Plane planes[kMaxOperands];
      for (int i = 0; i < job.count; ++i)
        planes[i] = PlaneOf(job.GridOf(i, tile), job.ElementBytes(i));
      job.RunLoop(planes, tile.rows, tile.columns,
                  streams && job.CanStream(planes[call.input_count], tile.rows, tile.columns));
    });
  } else {
    const Stager stager(job, streams);
    ForEachTile(job.tiling, block, [&](const Tile& tile) { stager.Run(tile); });
  }
  if (streams) FinishStreaming();
}

}  // namespace opwright::host
