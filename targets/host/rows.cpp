#include "targets/host/rows.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <limits>

#include "metadef/reduction_tiling.h"
#include "targets/host/staging.h"

namespace opwright::host {
namespace {

using namespace metadef;

// Half of local memory is for staging, and half for a block's slots and kept values, if they fit.
constexpr int64_t kHalfOfLocalMemory = kLocalMemoryBytes / 2;
constexpr int64_t kWidestType = 8;

// The memory of one block: its slots, its kept values, and the slots that it shows to other slices.
struct BlockMemory {
  BlockMemory(const RowKernel& kernel, const ReductionTiling& tiling)
      : slot_bytes(RoundUp(tiling.tile_rows * kWidestType, kCacheLine)),
        all_slots(kernel.slot_count * slot_bytes) {
    int64_t elements = tiling.tile_rows * tiling.row_length;
    if (tiling.slice_count > 1) {
      elements = elements / tiling.reduced()[tiling.sliced_loop].extent * tiling.slice_extent;
    }
    kept_elements = RoundUp(elements, kCacheLine);
    total = all_slots * (tiling.slice_count > 1 ? 2 : 1) + kept_elements * kernel.kept_bytes;
    is_local = tiling.slice_count == 1 && total <= kHalfOfLocalMemory;
  }

  int64_t slot_bytes;
  int64_t all_slots;
  int64_t kept_elements;
  int64_t total;
  bool is_local;
};

class Block {
 public:
  Block(const KernelCall& call, int64_t block)
      : call_(call),
        kernel_(*static_cast<const RowKernel*>(call.kernel->handle)),
        tiling_(call.tiling->As<ReductionTiling>()),
        sizes_(kernel_, tiling_),
        operand_count_(static_cast<int>(call.operands.size())),
        is_outer_(call.tiling->key == static_cast<uint64_t>(ReductionSchedule::kOuter)),
        slice_(tiling_.slice_count == 1 ? 0 : block % tiling_.slice_count),
        memory_(sizes_.is_local ? local_ + kHalfOfLocalMemory
                                : static_cast<std::byte*>(call.workspace) + block * sizes_.total) {
    const Axis& reduced = tiling_.reduced()[0];
    int widest = 1, staged_count = 0;
    bool stages_elements = false;
    for (int i = 0; i < operand_count_; ++i) {
      const DataType own = call.operands[i].dtype, wanted = call.kernel->operand_types[i];
      const bool is_per_row = reduced.strides[i] == 0;
      const bool is_swept = !is_per_row || i < call.input_count || reduced.extent == 1;
      const bool in_sweeps = is_swept && (own != wanted || Columns().strides[i] > 1);
      stages_elements |= in_sweeps;
      if (in_sweeps || (is_per_row && (own != wanted || tiling_.kept()[0].strides[i] > 1))) {
        staged_[i] = ++staged_count;
        widest = std::max({widest, SizeOf(own), SizeOf(wanted)});
      }
    }
    if (staged_count == 0) return;
    buffer_bytes_ = kHalfOfLocalMemory / (staged_count + 1) / kCacheLine * kCacheLine;
    room_for_rows_ = std::min(tiling_.local_elements, buffer_bytes_ / widest);
    if (stages_elements) room_ = room_for_rows_;
  }

  // Where rows are sliced, each phase ends with a reducing stage. Otherwise there is one.
  void RunTile(int64_t tile, int64_t phase) {
    Locate(tile);
    int64_t own_phase = 0;
    for (const Stage& stage : std::span(kernel_.stages, kernel_.stage_count)) {
      if (own_phase == phase) RunStage(stage);
      if (stage.kind != Stage::kReduce || tiling_.slice_count == 1) continue;
      if (own_phase == phase) Publish(stage);
      if (++own_phase == phase) MergeSlices(stage);
    }
  }

 private:
  using Axis = ReductionTiling::Loop;

  // Where a piece starts.
  struct Origin {
    int64_t row;      // In the tile.
    int64_t element;  // Counts those of the pieces before it.
    int64_t position;
    int64_t offsets[kMaxOperands];
  };

  const Axis& Columns() const { return is_outer_ ? tiling_.kept()[0] : tiling_.reduced()[0]; }
  const Axis& Rows() const { return is_outer_ ? tiling_.reduced()[0] : tiling_.kept()[0]; }
  std::byte* Slot(int64_t index) const { return memory_ + index * sizes_.slot_bytes; }
  std::byte* Published(int64_t slice, int64_t index) const {
    return Slot(index) + (slice - slice_ + 1) * sizes_.total - sizes_.all_slots;
  }

  void Move(Origin& origin, const Axis& axis, int64_t distance) const {
    origin.position += distance * axis.position_stride;
    for (int i = 0; i < operand_count_; ++i) origin.offsets[i] += distance * axis.strides[i];
  }

  void Locate(int64_t tile) {
    const Axis* kept = tiling_.kept();
    corner_.row = corner_.element = corner_.position = 0;
    std::fill_n(corner_.offsets, operand_count_, 0);
    int64_t first_row = tile * tiling_.tile_rows;
    if (tiling_.kept_depth > 1) {
      const int64_t tiles = CeilDiv(kept[0].extent, tiling_.tile_rows);
      first_row = tile % tiles * tiling_.tile_rows;
      for (int64_t loop = 1, rest = tile / tiles; rest > 0; rest /= kept[loop++].extent) {
        Move(corner_, kept[loop], rest % kept[loop].extent);
      }
    }
    Move(corner_, kept[0], first_row);
    tile_rows_ = std::min(tiling_.tile_rows, kept[0].extent - first_row);
    brought_in_ = 0;
  }

  void RunStage(const Stage& stage) {
    if (stage.kind == Stage::kRowResults && slice_ != 0) return;
    if (stage.kind == Stage::kRowValues || stage.kind == Stage::kRowResults)
      return RunPerRow(stage);
    for (const Place& place : OutputsOf(stage)) {
      if (place.where != Place::kSlot) continue;
      // A slot is whole cache lines.
      const uint64_t word = place.identity;
      std::fill_n(reinterpret_cast<uint64_t*>(Slot(place.index)),
                  (tile_rows_ * place.bytes + 7) / 8, word);
    }
    Origin origin = corner_;
    Sweep(stage, tiling_.reduced_depth - 1, origin);
  }

  // The tile's rows are the columns of one row to the loop.
  void RunPerRow(const Stage& stage) {
    static constexpr Axis kOneRow = {1, 0, {}};
    Origin origin = corner_;
    brought_in_ = 0;
    while (origin.row < tile_rows_) {
      const Piece piece = {1, std::min(tile_rows_ - origin.row, room_for_rows_)};
      RunPiece(stage, origin, piece, kOneRow, tiling_.kept()[0], /*slots_are_columns=*/true, false);
      origin.row += piece.columns;
      Move(origin, tiling_.kept()[0], piece.columns);
    }
  }

  // Visits this slice of reduced loop `loop` and all inside it, and leaves `origin` where it was.
  void Sweep(const Stage& stage, int loop, Origin& origin) {
    const Axis& axis = tiling_.reduced()[loop];
    const bool is_sliced = loop == tiling_.sliced_loop;
    const int64_t first = is_sliced ? slice_ * tiling_.slice_extent : 0;
    const int64_t count =
        is_sliced ? std::min(tiling_.slice_extent, axis.extent - first) : axis.extent;
    if (first > 0) Move(origin, axis, first);
    if (loop == 0) {
      SweepPlane(stage, origin, count);
      if (first > 0) Move(origin, axis, -first);
      return;
    }
    for (int64_t index = 0; index < count; ++index) {
      Sweep(stage, loop - 1, origin);
      Move(origin, axis, 1);
    }
    Move(origin, axis, -(first + count));
  }

  // The tile's rows, by `length` elements of the innermost reduced loop.
  void SweepPlane(const Stage& stage, Origin& origin, int64_t length) {
    const int64_t rows = is_outer_ ? length : tile_rows_, columns = is_outer_ ? tile_rows_ : length;
    if (rows * columns <= room_) {
      if (length == 0) return;
      // If that is the whole tile, what one stage has brought in serves the next.
      RunPiece(stage, origin, {rows, columns}, Rows(), Columns(), is_outer_,
               tiling_.reduced_depth == 1);
      origin.element += rows * columns;
      return;
    }
    // A transposed operand is read in whole cache lines if a piece has several rows.
    const int64_t piece_rows = std::min(rows, std::max(room_ / columns, kLeastPieceRows));
    const int64_t piece_columns =
        CeilDiv(columns, CeilDiv(columns, std::max<int64_t>(room_ / piece_rows, 1)));
    for (int64_t row = 0; row < rows; row += piece_rows) {
      for (int64_t column = 0; column < columns; column += piece_columns) {
        const Piece piece = {std::min(piece_rows, rows - row),
                             std::min(piece_columns, columns - column)};
        Origin corner = origin;
        corner.row = is_outer_ ? column : row;
        Move(corner, Rows(), row);
        Move(corner, Columns(), column);
        RunPiece(stage, corner, piece, Rows(), Columns(), is_outer_, false);
        origin.element += piece.rows * piece.columns;
      }
    }
  }

  void RunPiece(const Stage& stage, const Origin& origin, const Piece& piece, const Axis& rows,
                const Axis& columns, bool slots_are_columns, bool is_whole_tile) {
    const auto grid_of = [&](int64_t i) -> Grid {
      const Operand& operand = call_.operands[i];
      const int64_t stride = piece.columns == 1 ? 1 : columns.strides[i];
      return {DataOf(operand) + origin.offsets[i] * SizeOf(operand.dtype), rows.strides[i], stride};
    };
    const auto staged = [&](int64_t i, const Grid& grid) -> StagedOperand {
      return {call_.operands[i].dtype, call_.kernel->operand_types[i], grid.column_stride > 1,
              local_ + staged_[i] * buffer_bytes_, local_};
    };

    Plane planes[Stage::kMaxPlaces];
    uint64_t to_send = 0;
    for (int64_t p = 0; p < stage.place_count; ++p) {
      const auto [where, index, bytes, identity, merge] = stage.places[p];
      if (where == Place::kOperand) {
        const Grid grid = grid_of(index);
        const StagedOperand operand = staged(index, grid);
        if (!operand.is_rearranged && operand.own_type == operand.loop_type) {
          planes[p] = PlaneOf(grid, bytes);
        } else if (p >= stage.input_count) {
          planes[p] = operand.Room(piece);
          to_send |= uint64_t{1} << p;
        } else {
          if (!(brought_in_ >> index & 1)) staged_planes_[index] = operand.BringIn(grid, piece);
          brought_in_ |= uint32_t{is_whole_tile} << index;
          planes[p] = staged_planes_[index];
        }
      } else if (where == Place::kSlot) {
        std::byte* data = Slot(index) + origin.row * bytes;
        planes[p] = slots_are_columns ? Plane{data, 0, -1} : Plane{data, bytes, 0};
      } else if (where == Place::kKept) {
        std::byte* values = memory_ + sizes_.all_slots + index * sizes_.kept_elements;
        planes[p] = {values + origin.element * bytes, piece.columns * bytes, -1};
      } else if (where == Place::kLength) {
        planes[p] = {reinterpret_cast<std::byte*>(const_cast<int64_t*>(&tiling_.row_length)), 0, 0};
      } else {
        planes[p] = {reinterpret_cast<std::byte*>(origin.position), rows.position_stride,
                     columns.position_stride};
      }
    }
    Run((is_outer_ ? stage.down_columns : stage.along_rows)[ActiveIsa()], planes, piece.rows,
        piece.columns);
    for (; to_send != 0; to_send &= to_send - 1) {
      const int64_t index = stage.places[std::countr_zero(to_send)].index;
      const Grid grid = grid_of(index);
      staged(index, grid).SendOut(grid, piece);
    }
  }

  static std::span<const Place> OutputsOf(const Stage& stage) {
    return {stage.places + stage.input_count, stage.places + stage.place_count};
  }

  void Publish(const Stage& stage) const {
    for (const Place& place : OutputsOf(stage)) {
      if (place.merge == nullptr) continue;
      std::memcpy(Published(slice_, place.index), Slot(place.index), tile_rows_ * place.bytes);
    }
  }

  // Each slice merges in the same order, and so gets the same bits.
  void MergeSlices(const Stage& stage) const {
    for (const Place& place : OutputsOf(stage)) {
      if (place.merge == nullptr) continue;
      const Plane total = {Slot(place.index), 0, -1};
      std::memcpy(total.data, Published(0, place.index), tile_rows_ * place.bytes);
      for (int64_t slice = 1; slice < tiling_.slice_count; ++slice) {
        const Plane planes[] = {total, {Published(slice, place.index), 0, -1}, total};
        Run(place.merge, planes, 1, tile_rows_);
      }
    }
  }

  static constexpr int64_t kLeastPieceRows = 16;

  const KernelCall& call_;
  const RowKernel& kernel_;
  const ReductionTiling& tiling_;
  const BlockMemory sizes_;
  const int operand_count_;
  const bool is_outer_;
  const int64_t slice_;
  std::byte* const local_ = LocalMemory();
  std::byte* const memory_;

  int staged_[kMaxOperands] = {};  // Which buffer each operand has, from 1.
  int64_t buffer_bytes_ = 0;
  // The most elements of a piece: in a sweep, and in a stage that runs once a row.
  int64_t room_ = std::numeric_limits<int64_t>::max();
  int64_t room_for_rows_ = room_;

  Origin corner_;
  int64_t tile_rows_;
  uint32_t brought_in_;
  Plane staged_planes_[kMaxOperands];
};

}  // namespace

int64_t RowWorkspaceBytes(const Kernel& kernel, const Tiling& tiling) {
  const BlockMemory sizes(*static_cast<const RowKernel*>(kernel.handle),
                          tiling.As<ReductionTiling>());
  return sizes.is_local ? 0 : sizes.total * tiling.block_count;
}

int64_t opwright_count_rows_phases(const KernelCall& call) {
  if (call.tiling->As<ReductionTiling>().slice_count == 1) return 1;
  const auto& kernel = *static_cast<const RowKernel*>(call.kernel->handle);
  return 1 + std::ranges::count(std::span(kernel.stages, kernel.stage_count), Stage::kReduce,
                                &Stage::kind);
}

void opwright_run_rows_block(const KernelCall& call, int64_t index) {
  const auto& tiling = call.tiling->As<ReductionTiling>();
  if (tiling.slice_count > 1) {
    const auto [phase, block] = std::div(index, call.tiling->block_count);
    return Block(call, block).RunTile(block / tiling.slice_count, phase);
  }
  Block block(call, index);
  const int64_t first = index * tiling.tiles_per_block;
  const int64_t last = std::min(first + tiling.tiles_per_block, tiling.tile_count);
  for (int64_t tile = first; tile < last; ++tile) block.RunTile(tile, 0);
}

}  // namespace opwright::host
