#include "runtime/compiled/plan.h"

#include <ATen/core/LegacyTypeDispatch.h>

namespace opwright::runtime::compiled {

std::vector<c10::IValue> Plan::Run(std::vector<c10::IValue> inputs) const {
  TORCH_CHECK_TYPE(inputs.size() == input_count, "the graph takes ", input_count,
                   " inputs, but got ", inputs.size());
  // AOTAutograd has done the work of these layers.
  const at::AutoDispatchBelowADInplaceOrView below_autograd;
  Frame frame = {constants, std::move(inputs), initial_sizes};
  frame.registers.resize(register_count);
  for (const Step& step : steps) step(frame);

  std::vector<c10::IValue> results;
  results.reserve(outputs.size());
  for (const Slot slot : outputs) results.push_back(frame.Read(slot));
  return results;
}

}  // namespace opwright::runtime::compiled
