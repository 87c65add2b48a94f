#include "metadef/kernel.h"

#include <algorithm>
#include <bit>
#include <functional>

namespace opwright::metadef {

void KernelTable::Add(const Kernel& kernel) {
  std::vector<Kernel>& kernels = by_type_.at(static_cast<int>(kernel.compute_type));
  kernels.push_back(kernel);
  std::ranges::stable_sort(kernels, std::greater(),
                           [](const Kernel& k) { return std::popcount(k.single_inputs); });
}

const Kernel* KernelTable::Find(DataType compute_type, uint64_t key,
                                std::span<const TensorDesc> inputs, int mode) const {
  for (const Kernel& kernel : KernelsFor(compute_type)) {
    bool applies = kernel.mode == mode && kernel.first_key <= key && key <= kernel.last_key;
    for (uint32_t rest = kernel.single_inputs; applies && rest != 0; rest &= rest - 1) {
      const TensorDesc& input = inputs[std::countr_zero(rest)];
      applies = input.dtype != compute_type && HasOneElement(input);
    }
    for (uint32_t rest = kernel.exact_inputs; applies && rest != 0; rest &= rest - 1) {
      const int input = std::countr_zero(rest);
      applies = inputs[input].dtype == kernel.operand_types[input];
    }
    if (applies) return &kernel;
  }
  return nullptr;
}

}  // namespace opwright::metadef
