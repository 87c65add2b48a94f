// What hand-written host kernels share: registration, and a block's part of the work.
#pragma once

#include <optional>
#include <ranges>

#include "metadef/op_def.h"
#include "targets/host/host_kernel.h"
#include "targets/host/matrix/matrix.h"

namespace opwright::host {

// Calls visit(dtype, T()), where T is the C++ type in which that dtype is summed.
template <class Visit>
void ForEachFloatType(const Visit& visit) {
  using enum metadef::DataType;
  for (const auto dtype : {kFloat16, kBFloat16, kFloat32}) visit(dtype, float());
  visit(kFloat64, double());
}

template <class Visit>
void ForEachNumberType(const Visit& visit) {
  using enum metadef::DataType;
  ForEachFloatType(visit);
  for (const auto dtype : {kUInt8, kInt8, kInt16}) visit(dtype, uint16_t());
  visit(kInt32, uint32_t());
  visit(kInt64, uint64_t());
}

template <class Visit>
void ForEachRealType(const Visit& visit) {
  for (int code = 0; code < metadef::kDataTypeLimit; ++code) {
    const auto dtype = static_cast<metadef::DataType>(code);
    if (KindOf(dtype) <= metadef::TypeKind::kFloat) visit(dtype);
  }
}

struct KernelOptions {
  uint64_t key = 0;
  // The dtype in which numbers arrive, if not the compute type.
  std::optional<metadef::DataType> operand_type = {};
  // Whether the runtime casts tensors to it too, for a kernel that takes no other.
  bool needs_casts = false;
  decltype(metadef::Kernel::workspace_bytes) workspace_bytes = nullptr;
};

template <auto kRunBlock>
void RegisterKernel(const char* op, metadef::DataType compute_type, KernelOptions options = {}) {
  static constexpr HostKernel kHandle = {kRunBlock};
  metadef::Kernel kernel = {.compute_type = compute_type,
                            .first_key = options.key,
                            .last_key = options.key,
                            .operand_types = {},
                            .converts_operands = !options.needs_casts,
                            .handle = &kHandle,
                            .workspace_bytes = options.workspace_bytes};
  kernel.operand_types.fill(options.operand_type.value_or(compute_type));
  metadef::RegisterOp(op).kernels().Add(kernel);
}

// The block's run of the numbers below `count`.
inline auto ShareOf(int64_t count, const metadef::KernelCall& call, int64_t block) {
  const int64_t blocks = call.tiling->block_count;
  return std::views::iota(count * block / blocks, count * (block + 1) / blocks);
}

// The block's equal part of the workspace.
template <class T>
T* WorkspaceOf(const metadef::KernelCall& call, int64_t block) {
  const int64_t bytes = call.tiling->workspace_bytes / call.tiling->block_count;
  return reinterpret_cast<T*>(static_cast<std::byte*>(call.workspace) + block * bytes);
}

// An element of an operand of int64, int32 or uint8.
inline int64_t IndexAt(const metadef::Operand& indices, int64_t offset) {
  const std::byte* data = DataOf(indices);
  switch (indices.dtype) {
    case metadef::DataType::kInt64:
      return reinterpret_cast<const int64_t*>(data)[offset];
    case metadef::DataType::kInt32:
      return reinterpret_cast<const int32_t*>(data)[offset];
    default:
      return static_cast<int64_t>(data[offset]);
  }
}

// Calls visit(Word()), with the unsigned type of 1, 2, 4 or 8 bytes.
template <class Visit>
void WithWordOf(metadef::DataType dtype, const Visit& visit) {
  switch (SizeOf(dtype)) {
    case 1:
      return visit(uint8_t());
    case 2:
      return visit(uint16_t());
    case 4:
      return visit(uint32_t());
    default:
      return visit(uint64_t());
  }
}

inline Matrix MatrixOf(const metadef::Operand& operand, int64_t offset, int64_t rows,
                       int64_t columns, int64_t row_stride, int64_t column_stride) {
  std::byte* data = DataOf(operand) + offset * SizeOf(operand.dtype);
  return {data, operand.dtype, rows, columns, row_stride, column_stride};
}

}  // namespace opwright::host
