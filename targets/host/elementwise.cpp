#include "targets/host/elementwise.h"

#include <algorithm>
#include <memory>

#include "metadef/broadcast_tiling.h"
#include "metadef/op_def.h"
#include "targets/host/rearrange.h"

namespace opwright::host {
namespace {

using namespace metadef;

// Cast's kernels, by source and target type. They also convert other ops' operands.
constinit const ElementwiseKernel* casts[kDataTypeLimit][kDataTypeLimit] = {};

ElementwiseLoop* CastLoop(DataType from, DataType to) {
  return casts[static_cast<int>(from)][static_cast<int>(to)]->loops[ActiveIsa()];
}

std::byte* LocalMemory() {
  struct alignas(64) Memory {
    std::byte bytes[kLocalMemoryBytes];
  };
  thread_local const auto memory = std::make_unique_for_overwrite<Memory>();
  return memory->bytes;
}

// One block of one call. An operand that the loop cannot read as it lies, for its strides or its
// type, passes through local memory a piece at a time.
class Block {
 public:
  explicit Block(const KernelCall& call)
      : call_(call),
        tiling_(call.tiling->As<BroadcastTiling>()),
        loop_(static_cast<const ElementwiseKernel*>(
                  static_cast<const HostKernel*>(call.kernel->handle))
                  ->loops[ActiveIsa()]),
        count_(static_cast<int>(call.operands.size())),
        packs_rows_(call.tiling->key == static_cast<uint64_t>(BroadcastSchedule::kShortRows)) {
    for (int i = 0; i < count_; ++i) {
      Route& route = routes_[i];
      route.grid = {DataOf(call.operands[i]), tiling_.nest.loops[tiling_.row_loop].strides[i],
                    tiling_.nest.loops[0].strides[i]};
      route.own_type = call.operands[i].dtype;
      route.loop_type = call.kernel->operand_types[i];
      route.element_bytes = SizeOf(route.own_type);
      route.is_rearranged = !LoopCanReach(route.grid, i < call.input_count);
      is_direct_ &= !route.is_rearranged && route.own_type == route.loop_type;
    }
    streams_ = ShouldStream();
  }

  void Run(int64_t block) {
    if (!is_direct_) DivideLocalMemory();
    ForEachTile(tiling_, block, [&](const Tile& tile) {
      if (is_direct_) return RunPiece(tile, 0, 0, tile.rows, tile.columns);
      const int64_t columns = std::min(tile.columns, tiling_.local_elements);
      const bool fits = tile.rows * columns <= tiling_.local_elements;
      const int64_t rows = fits ? tile.rows : tiling_.local_elements / columns;
      for (int64_t row = 0; row < tile.rows; row += rows) {
        for (int64_t column = 0; column < tile.columns; column += columns) {
          RunPiece(tile, row, column, std::min(rows, tile.rows - row),
                   std::min(columns, tile.columns - column));
        }
      }
    });
    if (streams_) FinishStreaming();
  }

 private:
  struct Route {
    Grid grid;
    DataType own_type;
    DataType loop_type;
    int element_bytes;
    bool is_rearranged;
    std::byte* buffer;  // The operand's share of local memory.
  };

  // Packed rows are one long row to the loop.
  struct Piece {
    int64_t rows, columns;
    int64_t loop_rows, loop_columns;
  };

  bool LoopCanReach(const Grid& grid, bool is_input) const {
    if (grid.column_stride > 1 || (grid.column_stride == 0 && !is_input)) return false;
    return !packs_rows_ || grid.row_stride == grid.column_stride * tiling_.nest.loops[0].extent;
  }

  bool ShouldStream() const {
    if (!OutgrowsCache(tiling_.nest.ElementCount() * count_ * sizeof(double))) return false;
    const Route& output = routes_[call_.input_count];
    const auto address = reinterpret_cast<uintptr_t>(output.grid.data);
    if (count_ != call_.input_count + 1 || output.is_rearranged ||
        output.own_type != output.loop_type || address % output.element_bytes != 0) {
      return false;
    }
    int64_t bytes = 0;
    for (int i = 0; i < count_; ++i) {
      // An in-place op has just read the lines that it writes.
      if (i < call_.input_count && routes_[i].grid.data == output.grid.data) return false;
      int64_t distinct = routes_[i].element_bytes;
      for (const LoopNest::Loop& loop : std::span(tiling_.nest.loops, tiling_.nest.depth)) {
        if (loop.strides[i] != 0) distinct *= loop.extent;
      }
      bytes += distinct;
    }
    return OutgrowsCache(bytes);
  }

  void DivideLocalMemory() {
    int widest = 0;
    for (int i = 0; i < count_; ++i) {
      widest = std::max({widest, routes_[i].element_bytes, SizeOf(routes_[i].loop_type)});
    }
    scratch_ = LocalMemory();
    for (int i = 0; i < count_; ++i) {
      routes_[i].buffer = scratch_ + (i + 1) * tiling_.local_elements * widest;
    }
  }

  void RunPiece(const Tile& tile, int64_t row, int64_t column, int64_t rows, int64_t columns) {
    const Piece piece =
        packs_rows_ ? Piece{rows, columns, 1, rows * columns} : Piece{rows, columns, rows, columns};
    Grid grids[kMaxOperands];
    Plane planes[kMaxOperands];
    for (int i = 0; i < count_; ++i) {
      const Route& route = routes_[i];
      Grid& grid = grids[i] = route.grid;
      grid.data += (tile.offsets[i] + row * grid.row_stride + column * grid.column_stride) *
                   route.element_bytes;
      if (!route.is_rearranged && route.own_type == route.loop_type) {
        planes[i] = PlaneOf(grid, route.element_bytes);
      } else if (i < call_.input_count) {
        planes[i] = BringIn(route, grid, piece);
      } else {
        planes[i] = PlaneOf({route.buffer, columns, 1}, SizeOf(route.loop_type));
      }
    }
    const int64_t run_bytes = piece.loop_columns * routes_[call_.input_count].element_bytes;
    loop_(planes, piece.loop_rows, piece.loop_columns,
          streams_ && run_bytes >= kShortestStreamedBytes);
    for (int i = call_.input_count; !is_direct_ && i < count_; ++i) {
      SendOut(routes_[i], planes[i], grids[i], piece);
    }
  }

  static Plane PlaneOf(const Grid& grid, int element_bytes) {
    return {grid.data, grid.row_stride * element_bytes, -grid.column_stride};
  }

  Plane BringIn(const Route& route, Grid grid, const Piece& piece) const {
    const bool converts = route.own_type != route.loop_type;
    if (route.is_rearranged) {
      const bool one_row = !packs_rows_ && grid.row_stride == 0;
      const Grid dense = {converts ? scratch_ : route.buffer, one_row ? 0 : piece.columns, 1};
      Rearrange(dense, grid, one_row ? 1 : piece.rows, piece.columns, route.element_bytes);
      grid = dense;
    }
    if (!converts) return PlaneOf(grid, route.element_bytes);
    // What is broadcast is converted once.
    const int64_t rows = grid.row_stride == 0 ? 1 : piece.loop_rows;
    const int64_t columns = grid.column_stride == 0 ? 1 : piece.loop_columns;
    const Grid converted = {route.buffer, rows == 1 ? 0 : columns, grid.column_stride};
    const Plane planes[] = {PlaneOf(grid, route.element_bytes),
                            PlaneOf(converted, SizeOf(route.loop_type))};
    CastLoop(route.own_type, route.loop_type)(planes, rows, columns, false);
    return planes[1];
  }

  void SendOut(const Route& route, const Plane& result, const Grid& grid,
               const Piece& piece) const {
    Grid dense = {route.buffer, piece.columns, 1};
    if (route.own_type != route.loop_type) {
      dense.data = scratch_;
      const Plane planes[] = {result,
                              PlaneOf(route.is_rearranged ? dense : grid, route.element_bytes)};
      CastLoop(route.loop_type, route.own_type)(planes, piece.loop_rows, piece.loop_columns, false);
    }
    if (route.is_rearranged) Rearrange(grid, dense, piece.rows, piece.columns, route.element_bytes);
  }

  const KernelCall& call_;
  const BroadcastTiling& tiling_;
  ElementwiseLoop* const loop_;
  const int count_;
  const bool packs_rows_;
  bool is_direct_ = true;
  bool streams_;
  std::byte* scratch_ = nullptr;
  Route routes_[kMaxOperands];
};

}  // namespace

void RunElementwiseBlock(const KernelCall& call, int64_t block) { Block(call).Run(block); }

void RegisterElementwiseKernels(std::string_view op, std::span<const ElementwiseKernel> kernels) {
  for (const ElementwiseKernel& kernel : kernels) {
    RegisterOp(op).kernels().Add({kernel.compute_type, kFirstBroadcastKey, kLastBroadcastKey,
                                  kernel.operand_types, kernel.single_inputs, kernel.exact_inputs,
                                  static_cast<const HostKernel*>(&kernel)});
    if (op == "Cast") {
      casts[static_cast<int>(kernel.operand_types[0])][static_cast<int>(kernel.compute_type)] =
          &kernel;
    }
  }
}

}  // namespace opwright::host
