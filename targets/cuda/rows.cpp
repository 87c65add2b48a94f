#include "targets/cuda/rows.h"

#include <bit>

#include "metadef/reduction_tiling.h"
#include "targets/cuda/parameters.h"

namespace opwright::cuda {
namespace {

using namespace metadef;
using Loop = ReductionTiling::Loop;

// What a value takes in shared memory and in the workspace.
constexpr int kSlotBytes = 8;
// A crew member should have this many elements of the innermost loop, to load them together.
constexpr int64_t kElementsInARun = 4;

// The entry's first parameters. The innermost reduced loop is "inner", and all the others together
// are "outer".
struct Header {
  int64_t phase;  // Negative where rows are not sliced.
  int64_t launched_slices;
  int64_t slice_count;
  int64_t workspace;
  int64_t row_length;
  int64_t tile_rows;
  int64_t tiles_across;  // The first kept loop.
  // Which bits of a thread's number are its row in the tile, and which its place in the row's crew.
  int64_t row_shift;
  int64_t row_mask;
  int64_t crew_shift;
  int64_t crew_size;
  int64_t inner_crew_bits;  // Of that place, so many go along the inner loop.
  // The step is zero for the loop that is not sliced.
  int64_t inner_slice_step;
  int64_t inner_slice_length;
  int64_t outer_slice_step;
  int64_t outer_slice_length;
  int64_t outer_extent;
  int64_t other_kept_depth;
  int64_t other_reduced_depth;
};

int BitsFor(int64_t count) { return std::countr_zero(std::bit_ceil<uint64_t>(count)); }

// Neighbouring threads take neighbouring memory: along a row, or else across the rows.
void DealOutThreads(const ReductionTiling& tiling, bool is_outer, int lanes, Header& header) {
  const int row_bits = BitsFor(tiling.tile_rows), crew_bits = BitsFor(kThreads) - row_bits;
  header.row_shift = is_outer ? 0 : crew_bits;
  header.row_mask = (1 << row_bits) - 1;
  header.crew_shift = is_outer ? row_bits : 0;
  header.crew_size = 1 << crew_bits;
  const int wanted = BitsFor(CeilDiv(header.inner_slice_length, lanes == 1 ? kElementsInARun : 1));
  const int spare = crew_bits - BitsFor(header.outer_slice_length);
  header.inner_crew_bits = std::min(std::max(wanted, spare), crew_bits);
}

// Whether the innermost reduced loop is whole, aligned vectors of each operand that moves along it.
bool HasVectors(const KernelCall& call, const RowKernel& kernel, const ReductionTiling& tiling) {
  const Loop& inner = tiling.reduced()[0];
  int64_t offsets = inner.extent | (tiling.sliced_loop == 0 ? tiling.slice_extent : 0);
  for (int i = 0; i < std::ssize(call.operands); ++i) {
    if (!(kernel.element_operands >> i & 1) || (i < call.input_count && inner.strides[i] == 0))
      continue;
    if (inner.strides[i] != 1 || !IsAligned(call.operands[i], kernel.lanes)) return false;
    for (const Loop& loop : std::span(tiling.loops, tiling.kept_depth + tiling.reduced_depth)) {
      if (&loop != &inner) offsets |= loop.strides[i];
    }
  }
  return offsets % kernel.lanes == 0;
}

// The tiling slices either the innermost reduced loop or the outermost.
void SetSlices(const ReductionTiling& tiling, int lanes, Header& header) {
  const Loop* reduced = tiling.reduced();
  header.outer_extent = 1;
  for (int loop = 1; loop < tiling.reduced_depth; ++loop) {
    header.outer_extent *= reduced[loop].extent;
  }
  header.inner_slice_length = reduced[0].extent / lanes;
  header.outer_slice_length = header.outer_extent;
  if (tiling.sliced_loop == 0) {
    header.inner_slice_step = header.inner_slice_length = tiling.slice_extent / lanes;
  } else {
    header.outer_slice_step = header.outer_slice_length =
        header.outer_extent / reduced[tiling.sliced_loop].extent * tiling.slice_extent;
  }
}

// Each step takes `lanes` elements.
void AddLoop(const KernelCall& call, const Loop& loop, Parameters& parameters, int lanes = 1) {
  parameters.Add(loop.extent / lanes);
  parameters.AddStrides(call.operands, loop.strides, lanes);
  parameters.Add(loop.position_stride * lanes);
}

}  // namespace

int64_t RowWorkspaceBytes(const Kernel& kernel, const Tiling& tiling) {
  const auto& data = tiling.As<ReductionTiling>();
  if (data.slice_count == 1) return 0;
  const int reductions = static_cast<const RowKernel*>(kernel.handle)->reduction_count;
  return tiling.block_count * data.tile_rows * reductions * kSlotBytes;
}

void LaunchRowKernel(Queue queue, const KernelCall& call) {
  const auto& kernel = *static_cast<const RowKernel*>(call.kernel->handle);
  const auto& tiling = call.tiling->As<ReductionTiling>();

  Header header = {};
  header.slice_count = tiling.slice_count;
  header.workspace = reinterpret_cast<intptr_t>(call.workspace);
  header.row_length = tiling.row_length;
  header.tile_rows = tiling.tile_rows;
  header.tiles_across = CeilDiv(tiling.kept()[0].extent, tiling.tile_rows);
  header.other_kept_depth = tiling.kept_depth - 1;
  header.other_reduced_depth = tiling.reduced_depth - 1;
  const bool is_outer = call.tiling->key == static_cast<uint64_t>(ReductionSchedule::kOuter);
  const int lanes = HasVectors(call, kernel, tiling) ? kernel.lanes : 1;
  SetSlices(tiling, lanes, header);
  DealOutThreads(tiling, is_outer, lanes, header);

  Parameters parameters(sizeof(Header) / sizeof(int64_t));
  for (const Operand& operand : call.operands) parameters.AddOperand(operand);
  AddLoop(call, tiling.kept()[0], parameters);
  AddLoop(call, tiling.reduced()[0], parameters, lanes);
  for (int loop = 1; loop < tiling.kept_depth + tiling.reduced_depth; ++loop) {
    if (loop != tiling.kept_depth) AddLoop(call, tiling.loops[loop], parameters);
  }

  const Entry& entry = lanes == 1 ? kernel.scalar : kernel.vector;
  const int shared_bytes = kThreads * kSlotBytes * kernel.most_reductions_in_a_sweep;
  const auto launch = [&](int64_t phase, int64_t slices) {
    header.phase = phase;
    header.launched_slices = slices;
    std::memcpy(parameters.data(), &header, sizeof header);
    entry.Launch(queue, tiling.tile_count * slices, shared_bytes, parameters.data());
  };
  if (tiling.slice_count == 1) return launch(-1, 1);
  for (int phase = 0; phase < kernel.reducing_sweeps; ++phase) launch(phase, tiling.slice_count);
  const bool writes_elements = kernel.element_operands >> call.input_count != 0;
  launch(kernel.reducing_sweeps, writes_elements ? tiling.slice_count : 1);
}

}  // namespace opwright::cuda
