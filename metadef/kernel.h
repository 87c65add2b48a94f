#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "metadef/tensor_desc.h"
#include "metadef/tiling.h"

namespace opwright::metadef {

// Device code for one op, one compute type and a range of tiling keys.
struct Kernel {
  DataType compute_type;
  uint64_t first_key;
  uint64_t last_key;
  // The types that it computes on: inputs, then outputs.
  std::array<DataType, kMaxOperands> operand_types;
  // Bit i: the kernel applies only where input i has one element, not of the compute type.
  uint32_t single_inputs = 0;
  // Bit i: the kernel applies only where input i has its type already.
  uint32_t exact_inputs = 0;
  // Whether it takes operands of other real types too. If not, the runtime casts them first.
  bool converts_operands = false;
  const void* handle;  // Means something to the target alone.
  int mode = 0;        // As in CallHints.
  // For a kernel that needs more workspace than its tiling knows of.
  int64_t (*workspace_bytes)(const Kernel&, const Tiling&) = nullptr;
};

// One op's kernels.
class KernelTable {
 public:
  void Add(const Kernel& kernel);
  void AddAll(std::span<const Kernel> kernels) {
    for (const Kernel& kernel : kernels) Add(kernel);
  }

  bool Has(DataType compute_type) const { return !KernelsFor(compute_type).empty(); }
  // Of the kernels that apply, the one that needs the most single inputs; or null.
  const Kernel* Find(DataType compute_type, uint64_t key, std::span<const TensorDesc> inputs,
                     int mode = 0) const;

 private:
  std::span<const Kernel> KernelsFor(DataType compute_type) const {
    if (KindOf(compute_type) == TypeKind::kOther) return {};
    return by_type_[static_cast<int>(compute_type)];
  }

  std::array<std::vector<Kernel>, kDataTypeLimit> by_type_;
};

// A tensor as a kernel gets it. A number from the host travels by value.
struct Operand {
  void* address;  // Of the first element, on the device; null for a number or an empty tensor.
  DataType dtype;
  alignas(16) std::byte number[16];
};

// Everything in it is borrowed until Target::Launch returns.
struct KernelCall {
  const Kernel* kernel;
  std::span<const Operand> operands;  // Inputs, then outputs.
  int input_count;
  const Tiling* tiling;
  void* workspace;
};

}  // namespace opwright::metadef
