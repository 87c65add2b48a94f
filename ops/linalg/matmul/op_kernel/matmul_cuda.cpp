// Matrix products on cuBLAS. A call that this template declines has no kernel, and so falls back.
#include <climits>

#include "ops/linalg/matmul/op_host/matmul.h"
#include "targets/cuda/cublas.h"

namespace opwright::ops {
namespace {

using namespace metadef;
using cuda::MatrixStack;
using enum DataType;
using enum MatmulTiling::InputIndex;

constexpr uint64_t kCublasKey = 50;
// Before the template that cuts a product up for cores.
constexpr int kCublasPriority = -1;
constexpr int64_t kWorkspaceAlignment = 256;

// An operand that cuBLAS cannot take as it lies has a contiguous twin in the workspace.
struct Side {
  MatrixStack own;  // Without its address.
  int64_t twin_offset;

  bool has_twin() const { return twin_offset >= 0; }
};

struct CublasTiling {
  MatrixStack addend;
  Side left, right, out;
};

Verdict Tile(const TilingContext& context, Tiling& tiling) {
  if (!cuda::HasCublas()) return Verdict::Decline("cuBLAS is not installed");
  const bool adds = context.inputs().size() == kInputCount;
  const std::span<const TensorDesc> sides = context.inputs().subspan(adds ? kLeft : 0, 2);
  const TensorDesc& out = context.outputs()[0];
  const int rank = out.shape.rank();
  const int64_t count = CountOf(out, 0, rank - 2), inner = sides[0].shape.extent(rank - 1);
  const int64_t rows = out.shape.extent(rank - 2), columns = out.shape.extent(rank - 1);
  if (inner == 0) return Verdict::Decline("there is nothing to sum");
  if (std::max({count, rows, columns, inner}) > INT_MAX) {
    return Verdict::Decline("cuBLAS takes 32-bit extents");
  }

  const auto stack = [&](const TensorDesc& tensor, int64_t height, int64_t width) -> MatrixStack {
    const StackStrides strides = StackStridesOf(tensor);
    return {nullptr, count, height, width, strides.batch, strides.row, strides.column};
  };
  tiling.workspace_bytes = 0;
  const auto place = [&](const MatrixStack& own) -> Side {
    if (cuda::SuitsCublas(own)) return {own, -1};
    const int64_t offset = tiling.workspace_bytes, elements = count * own.rows * own.columns;
    tiling.workspace_bytes += RoundUp(elements * SizeOf(out.dtype), kWorkspaceAlignment);
    return {own, offset};
  };
  tiling.key = kCublasKey;
  tiling.Emplace<CublasTiling>() = {
      .addend = adds ? stack(context.inputs()[kAddend], rows, columns) : MatrixStack{},
      .left = place(stack(sides[0], rows, inner)),
      .right = place(stack(sides[1], inner, columns)),
      .out = place(stack(out, rows, columns))};
  return Verdict::Capable();
}

// By the Cast op's kernels. `source` holds the value where `from` has no address.
void Copy(cuda::Queue queue, const MatrixStack& to, const MatrixStack& from, Operand source) {
  const int64_t extents[] = {to.count, to.rows, to.columns};
  const int64_t to_strides[] = {to.matrix_stride, to.row_stride, to.column_stride};
  const int64_t from_strides[] = {from.matrix_stride, from.row_stride, from.column_stride};
  if (to.address == from.address && std::ranges::equal(to_strides, from_strides)) return;

  const DataType dtype = source.dtype;
  const TensorDesc descs[] = {{dtype, {extents, 3}, from_strides},
                              {dtype, {extents, 3}, to_strides}};
  const TilingContext context(queue.platform, descs, 1, dtype);
  const OpDef& cast = *FindOp("Cast");
  Tiling tiling;
  TilingTemplates::Choice choice;
  const Status status = cast.templates().Select(context, tiling, choice);
  const Kernel* kernel = cast.kernels().Find(dtype, tiling.key, context.inputs());
  if (!status.ok() || kernel == nullptr) throw std::logic_error("Cast cannot copy a matrix");
  source.address = from.address;
  const Operand operands[] = {source, {to.address, dtype, {}}};
  static_cast<const cuda::CudaKernel*>(kernel->handle)
      ->launch(queue, {kernel, operands, 1, &tiling, nullptr});
}

MatrixStack At(const Operand& operand, MatrixStack stack) {
  stack.address = operand.address;
  return stack;
}

// Where cuBLAS is to find the side.
MatrixStack Placed(const KernelCall& call, const Operand& operand, const Side& side) {
  if (!side.has_twin()) return At(operand, side.own);
  const MatrixStack& own = side.own;
  void* twin = static_cast<std::byte*>(call.workspace) + side.twin_offset;
  return {twin, own.count, own.rows, own.columns, own.rows * own.columns, own.columns, 1};
}

// Sums are of type T.
template <class T>
void Launch(cuda::Queue queue, const KernelCall& call) {
  const auto& data = call.tiling->As<CublasTiling>();
  const bool adds = call.input_count == kInputCount;
  const auto factor = [&](int index, T otherwise) {
    return adds ? *reinterpret_cast<const T*>(call.operands[index].number) : otherwise;
  };
  const T alpha = factor(kAlpha, 1), beta = factor(kBeta, 0);
  const auto bring_in = [&](int index, const Side& side) {
    const Operand& operand = call.operands[(adds ? kLeft : 0) + index];
    const MatrixStack placed = Placed(call, operand, side);
    if (side.has_twin()) Copy(queue, placed, At(operand, side.own), operand);
    return placed;
  };
  const MatrixStack left = bring_in(0, data.left), right = bring_in(1, data.right);

  const Operand &addend = call.operands[kAddend], &result = call.operands.back();
  const MatrixStack out = Placed(call, result, data.out);
  if (beta != 0) Copy(queue, out, At(addend, data.addend), addend);
  cuda::Gemm(queue, result.dtype, &alpha, left, right, &beta, out);
  if (data.out.has_twin()) Copy(queue, At(result, data.out.own), out, result);
}

template <class T>
void AddKernel(OpDef& op, bool adds, DataType dtype, DataType factor_type) {
  static constexpr cuda::CudaKernel kHandle = {Launch<T>};
  Kernel kernel = {.compute_type = dtype,
                   .first_key = kCublasKey,
                   .last_key = kCublasKey,
                   .operand_types = {},
                   .handle = &kHandle};
  kernel.operand_types.fill(dtype);
  if (adds) kernel.operand_types[kBeta] = kernel.operand_types[kAlpha] = factor_type;
  op.kernels().Add(kernel);
}

void Register(const char* name, bool adds) {
  OpDef& op = RegisterOp(name);
  op.templates().Add(kAnyArchitecture, kCublasPriority, {"cublas", Tile});
  for (const DataType dtype : {kFloat16, kBFloat16, kFloat32}) {
    AddKernel<float>(op, adds, dtype, kFloat32);
  }
  AddKernel<double>(op, adds, kFloat64, kFloat64);
}

OPWRIGHT_AT_LOAD(Register("Matmul", /*adds=*/false));
OPWRIGHT_AT_LOAD(Register("BatchMatmul", /*adds=*/false));
OPWRIGHT_AT_LOAD(Register("AddMatmul", /*adds=*/true));
OPWRIGHT_AT_LOAD(Register("AddBatchMatmul", /*adds=*/true));

}  // namespace
}  // namespace opwright::ops
