#include "targets/host/elementwise.h"

#include <algorithm>

#include "metadef/broadcast_tiling.h"
#include "targets/host/staging.h"

namespace opwright::host {
namespace {

using namespace metadef;

// With its gaps, this much of a stepped output stays in the nearest cache between passes.
constexpr int64_t kSteppedPieceBytes = 3 << 10;
// A shorter row does not repay a call of its own.
constexpr int64_t kLongSteppedRow = 96;

// One call, as the emitted loop sees it.
class Job {
 public:
  explicit Job(const KernelCall& call)
      : call(call),
        kernel(*static_cast<const ElementwiseKernel*>(call.kernel->handle)),
        tiling(call.tiling->As<BroadcastTiling>()),
        count(static_cast<int>(call.operands.size())),
        packs_rows(call.tiling->key == static_cast<uint64_t>(BroadcastSchedule::kShortRows)) {}

  int ElementBytes(int i) const { return SizeOf(call.operands[i].dtype); }
  DataType LoopType(int i) const { return call.kernel->operand_types[i]; }
  bool IsStaged(int i) const { return call.operands[i].dtype != LoopType(i) || IsRearranged(i); }
  bool IsSingle(int i) const {
    const LoopNest::Loop* loops = tiling.nest.loops;
    return i < call.input_count && loops[0].strides[i] == 0 &&
           loops[tiling.row_loop].strides[i] == 0;
  }

  // Whether the loop cannot follow the operand's strides. Packed rows are one long row to it.
  bool IsRearranged(int i) const {
    const LoopNest::Loop& columns = tiling.nest.loops[0];
    const int64_t stride = columns.strides[i];
    if (stride > 1 || (stride == 0 && i >= call.input_count)) return true;
    return packs_rows && tiling.nest.loops[tiling.row_loop].strides[i] != stride * columns.extent;
  }

  bool HasLongSteppedRows() const {
    return call.tiling->key == static_cast<uint64_t>(BroadcastSchedule::kStrided) &&
           tiling.nest.loops[0].strides[call.input_count] > 1 &&
           tiling.tile_columns >= kLongSteppedRow;
  }

  bool FollowsSteps() const {
    if (!kernel.follows_steps || !HasLongSteppedRows()) return false;
    for (int i = 0; i < count; ++i) {
      if (call.operands[i].dtype != LoopType(i)) return false;
    }
    return true;
  }

  // To the loop, each element of a row is a row of its own.
  void RunStepped(const Tile& tile) const {
    for (int64_t row = 0; row < tile.rows; ++row) {
      Plane planes[kMaxOperands];
      for (int i = 0; i < count; ++i) {
        const Grid grid = GridOf(i, tile, row);
        planes[i] = PlaneOf({grid.data, grid.column_stride, 1}, ElementBytes(i));
      }
      RunLoop(planes, tile.columns, 1, /*streams=*/false);
    }
  }

  Grid GridOf(int i, const Tile& tile, int64_t row = 0, int64_t column = 0) const {
    const int64_t row_stride = tiling.nest.loops[tiling.row_loop].strides[i];
    const int64_t column_stride = tiling.nest.loops[0].strides[i];
    const int64_t offset = tile.offsets[i] + row * row_stride + column * column_stride;
    return {DataOf(call.operands[i]) + offset * ElementBytes(i), row_stride, column_stride};
  }

  void RunLoop(const Plane* planes, int64_t rows, int64_t columns, bool streams) const {
    Run(kernel.loops[ActiveIsa()], planes, rows, columns, streams);
  }

  bool ShouldStream() const {
    const int output = call.input_count;
    if (count != output + 1 || !OutgrowsCache(tiling.nest.ElementCount() * count * sizeof(double)))
      return false;
    const void* address = call.operands[output].address;
    if (IsStaged(output) || reinterpret_cast<uintptr_t>(address) % ElementBytes(output) != 0) {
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
  const ElementwiseKernel& kernel;
  const BroadcastTiling& tiling;
  const int count;
  const bool packs_rows;
};

// Runs a call some of whose operands are staged, a piece of a tile at a time.
class Stager {
 public:
  Stager(const Job& job, bool streams) : job_(job), streams_(streams) {
    int widest = 1, staged_count = 0;
    for (int i = 0; i < job.count; ++i) {
      if (!job.IsStaged(i)) continue;
      ++staged_count;
      // A single value may be wider than tiling knew, but takes next to no room.
      if (!job.IsSingle(i))
        widest = std::max({widest, job.ElementBytes(i), SizeOf(job.LoopType(i))});
    }
    const int64_t most_bytes = kLocalMemoryBytes / (staged_count + 1) / kCacheLine * kCacheLine;
    room_ = job.tiling.local_elements * widest <= most_bytes ? job.tiling.local_elements
                                                             : most_bytes / widest;
    if (job.HasLongSteppedRows()) room_ = std::min(room_, kSteppedPieceBytes / widest);
    std::byte* const scratch = LocalMemory();
    std::byte* buffer = scratch;
    for (int i = 0; i < job.count; ++i) {
      if (job.IsStaged(i)) buffer += RoundUp(room_ * widest, kCacheLine);
      staged_[i] = {job.call.operands[i].dtype, job.LoopType(i), job.IsRearranged(i), buffer,
                    scratch};
    }
  }

  void RunTile(const Tile& tile) const {
    const int64_t columns = std::min(tile.columns, room_);
    const int64_t rows = tile.rows * columns <= room_ ? tile.rows : room_ / columns;
    for (int64_t row = 0; row < tile.rows; row += rows) {
      for (int64_t column = 0; column < tile.columns; column += columns) {
        RunPiece(tile, row, column,
                 {std::min(rows, tile.rows - row), std::min(columns, tile.columns - column),
                  job_.packs_rows});
      }
    }
  }

 private:
  bool IsStaged(int i) const {
    return staged_[i].is_rearranged || staged_[i].own_type != staged_[i].loop_type;
  }

  void RunPiece(const Tile& tile, int64_t row, int64_t column, const Piece& piece) const {
    const int inputs = job_.call.input_count;
    Plane planes[kMaxOperands];
    for (int i = 0; i < job_.count; ++i) {
      const Grid grid = job_.GridOf(i, tile, row, column);
      if (!IsStaged(i)) {
        planes[i] = PlaneOf(grid, job_.ElementBytes(i));
      } else {
        planes[i] = i < inputs ? staged_[i].BringIn(grid, piece) : staged_[i].Room(piece);
      }
    }
    job_.RunLoop(
        planes, piece.loop_rows(), piece.loop_columns(),
        streams_ && job_.CanStream(planes[inputs], piece.loop_rows(), piece.loop_columns()));
    for (int i = inputs; i < job_.count; ++i) {
      if (IsStaged(i)) staged_[i].SendOut(job_.GridOf(i, tile, row, column), piece);
    }
  }

  const Job& job_;
  const bool streams_;
  int64_t room_;  // The most elements of a piece.
  StagedOperand staged_[kMaxOperands];
};

}  // namespace

int64_t opwright_count_copy_phases(const KernelCall& call) {
  const Operand &from = call.operands[0], &to = call.operands[1];
  if (from.address != to.address || from.dtype != to.dtype ||
      from.dtype != call.kernel->operand_types[0])
    return 1;
  const LoopNest& nest = call.tiling->As<BroadcastTiling>().nest;
  return std::any_of(nest.loops, nest.loops + nest.depth,
                     [](const LoopNest::Loop& loop) { return loop.strides[0] != loop.strides[1]; });
}

void opwright_run_elementwise_block(const KernelCall& call, int64_t block) {
  const Job job(call);
  bool is_direct = true;
  for (int i = 0; i < job.count; ++i) is_direct &= !job.IsStaged(i);
  const bool streams = job.ShouldStream();

  if (is_direct) {
    ForEachTile(job.tiling, block, [&](const Tile& tile) {
      Plane planes[kMaxOperands];
      for (int i = 0; i < job.count; ++i)
        planes[i] = PlaneOf(job.GridOf(i, tile), job.ElementBytes(i));
      job.RunLoop(planes, tile.rows, tile.columns,
                  streams && job.CanStream(planes[call.input_count], tile.rows, tile.columns));
    });
  } else if (job.FollowsSteps()) {
    ForEachTile(job.tiling, block, [&](const Tile& tile) { job.RunStepped(tile); });
  } else {
    const Stager stager(job, streams);
    ForEachTile(job.tiling, block, [&](const Tile& tile) { stager.RunTile(tile); });
  }
  if (streams) FinishStreaming();
}

}  // namespace opwright::host
