#include "ops/linalg/matmul/op_host/matmul.h"

#include <numeric>

namespace opwright::ops {
namespace {

using namespace metadef;
using enum MatmulTiling::InputIndex;

// Costs, in a library's multiplications: its call, and one multiplication in a plain loop.
constexpr double kCallCost = 4096;
constexpr double kLoopCost = 32;
constexpr int64_t kManyBatches = 32;
// Tiles start on a cache line, so that no two cores write to one.
constexpr int64_t kColumnMultiple = 16;

bool Adds(std::span<const TensorDesc> inputs) { return inputs.size() == kInputCount; }

// The left side and the right.
std::span<const TensorDesc> SidesOf(std::span<const TensorDesc> inputs) {
  return inputs.subspan(Adds(inputs) ? kLeft : 0, 2);
}

// Of the grids with `count` tiles, the one whose tiles read the least.
void CutIntoTiles(MatmulTiling& data, int64_t count) {
  data.tile_rows = data.rows;
  data.tile_columns = data.columns;
  for (int64_t down = 1; count > 1 && down <= count; ++down) {
    if (count % down != 0) continue;
    const int64_t rows = CeilDiv(data.rows, down);
    const int64_t columns =
        std::min(data.columns, RoundUp(CeilDiv(data.columns, count / down), kColumnMultiple));
    if (rows + columns < data.tile_rows + data.tile_columns) {
      data.tile_rows = rows;
      data.tile_columns = columns;
    }
  }
}

Verdict Tile(const TilingContext& context, Tiling& tiling) {
  const std::span<const TensorDesc> inputs = context.inputs();
  const TensorDesc& left = SidesOf(inputs)[0];
  const TensorDesc& out = context.outputs()[0];
  const int rank = out.shape.rank();

  MatmulTiling& data = tiling.Emplace<MatmulTiling>();
  data.batches = CountOf(out, 0, rank - 2);
  data.rows = out.shape.extent(rank - 2);
  data.columns = out.shape.extent(rank - 1);
  data.inner = left.shape.extent(rank - 1);
  data.addend = Adds(inputs) ? StackStridesOf(inputs[kAddend]) : StackStrides{};
  data.left = StackStridesOf(left);
  data.right = StackStridesOf(SidesOf(inputs)[1]);
  data.out = StackStridesOf(out);

  const double product = 1.0 * data.rows * data.columns * data.inner;
  const int64_t elements = data.rows * data.columns + (data.rows + data.columns) * data.inner;
  const bool is_tiny =
      (rank == 3 || SizeOf(out.dtype) < 4) && 0 < product && product < kTinyProduct;
  const double cost = is_tiny ? kLoopCost * product : kCallCost + product;
  const int64_t cores = CoresForProducts(
      data.batches * cost, data.batches * elements * SizeOf(out.dtype), context.platform());
  // Whole matrices are best, unless they would leave a core idle for long.
  CutIntoTiles(data,
               is_tiny || data.batches >= 8 * cores ? 1 : cores / std::gcd(cores, data.batches));
  const int64_t tiles =
      CeilDiv(data.rows, data.tile_rows) * CeilDiv(data.columns, data.tile_columns);
  tiling.block_count = std::min(cores, data.batches * tiles);
  tiling.key = !is_tiny                      ? kMatmulTiled
               : data.batches < kManyBatches ? kMatmulTiny
                                             : kMatmulManyTiny;
  return Verdict::Capable();
}

TilingFields Describe(const Tiling& tiling) {
  const auto& data = tiling.As<MatmulTiling>();
  return {{"batches", data.batches},
          {"output", std::vector{data.rows, data.columns}},
          {"inner", data.inner},
          {"tile", std::vector{data.tile_rows, data.tile_columns}}};
}

Status InferType(InferContext& context) {
  return InferSharedType(context, context.inputs.first(Adds(context.inputs) ? kBeta : 2));
}

template <int kRank>
Status InferShape(InferContext& context) {
  const DimAlgebra& dims = context.dims;
  const ShapeView left = SidesOf(context.inputs)[0].shape, right = SidesOf(context.inputs)[1].shape;
  const auto mismatch = [&] {
    return Status::Error("cannot multiply ", dims.ToString(left), " by ", dims.ToString(right));
  };
  if (left.rank() != kRank || right.rank() != kRank) return mismatch();
  Dim batches = left[0], inner = left[kRank - 1];
  if (!dims.Unify(inner, right[kRank - 2]) || (kRank == 3 && !dims.Unify(batches, right[0]))) {
    return mismatch();
  }
  Shape& shape = context.outputs[0].shape;
  shape = kRank == 3 ? Shape{batches, left[1], right[2]} : Shape{left[0], right[1]};
  if (Adds(context.inputs) && !BroadcastsTo(dims, context.inputs[kAddend].shape, shape)) {
    return Status::Error("the addend does not broadcast to ", dims.ToString(shape));
  }
  return Status::Ok();
}

}  // namespace

void DefineMatmul(OpDef& op, bool is_batched, bool adds) {
  if (adds) op.SetSignature({.input_count = kInputCount, .attribute_names = {}});
  op.SetInferDataType(InferType);
  op.SetInferShape(is_batched ? InferShape<3> : InferShape<2>);
  op.templates().Add(kAnyArchitecture, 0, {"matmul", Tile, Describe});
}

}  // namespace opwright::ops

OPWRIGHT_DEFINE_OP(Matmul, op) {
  opwright::ops::DefineMatmul(op, /*is_batched=*/false, /*adds=*/false);
}
