// Runs the stages of an emitted row program under the reduction templates' schedules.
// kernel_emitter.py lays out these structs, and opwright/emit/stages.py explains them.
#pragma once

#include "targets/host/host_kernel.h"
#include "targets/host/isa.h"
#include "targets/host/loop.h"

namespace opwright::host {

// Where one input or output of a stage lies.
struct Place {
  enum Where : int64_t {
    kOperand,
    kSlot,  // One value for each row of the tile.
    kKept,  // One for each of its elements. `index` is the bytes of the values before it.
    kLength,
    kPosition,
  };

  Where where;
  int64_t index;
  int64_t bytes;
  int64_t identity;  // The bits with which an accumulator starts, repeated.
  Loop* merge;       // Combines two blocks' results. Null for a sum's compensation.
};

struct Stage {
  enum Kind : int64_t { kReduce, kRowValues, kRowResults, kElementResults };
  static constexpr int kMaxPlaces = 64;

  Loop* along_rows[kIsaCount];
  Loop* down_columns[kIsaCount];
  const Place* places;  // Inputs, then outputs.
  Kind kind;
  int64_t input_count;
  int64_t place_count;
};

struct RowKernel : HostKernel {
  const Stage* stages;
  int64_t stage_count;
  int64_t slot_count;
  int64_t kept_bytes;  // For each element.
};

// For metadef::Kernel::workspace_bytes.
int64_t RowWorkspaceBytes(const metadef::Kernel& kernel, const metadef::Tiling& tiling);

// Exported, for kernels that are compiled at run time.
extern "C" {
[[gnu::visibility("default")]] void opwright_run_rows_block(const metadef::KernelCall& call,
                                                            int64_t block);
[[gnu::visibility("default")]] int64_t opwright_count_rows_phases(const metadef::KernelCall& call);
}

}  // namespace opwright::host
