#include <gtest/gtest.h>

#include "metadef/op_def.h"
#include "ops/vector_mul/op_host/tiling_data.h"

using namespace opwright::metadef;

namespace {

constexpr Platform kFourCores = {"test", 4, 1, 32, 64 << 10, 1 << 10};

Tiling TileMatrices(int64_t rows, int64_t columns) {
  const int64_t shape[] = {rows, columns}, strides[] = {columns, 1};
  const TensorDesc matrix = {DataType::kFloat32, {shape, 2}, strides};
  const TensorDesc operands[] = {matrix, matrix, matrix};
  const TilingContext context(kFourCores, operands, /*input_count=*/2, DataType::kFloat32);
  Tiling tiling;
  TilingTemplates::Choice choice;
  EXPECT_TRUE(FindOp("VectorMul")->templates().Select(context, tiling, choice).ok());
  return tiling;
}

TEST(VectorMul, ASmallCallTakesOneCore) { EXPECT_EQ(TileMatrices(3, 5).block_count, 1); }

TEST(VectorMul, ALargeDenseCallIsOneLoopOverEveryCore) {
  const Tiling tiling = TileMatrices(101, 33);
  EXPECT_EQ(tiling.block_count, 4);
  EXPECT_EQ(tiling.As<VectorMulTiling>().depth, 1);
  EXPECT_EQ(tiling.As<VectorMulTiling>().elements_per_block, 834);
}

}  // namespace
