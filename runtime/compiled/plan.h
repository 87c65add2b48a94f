// A compiled graph, as the list of steps that opwright/compiler/plan.py makes of it.
#pragma once

#include "runtime/compiled/frame.h"

namespace opwright::runtime::compiled {

// Any number of threads may run one at once.
struct Plan {
  std::vector<c10::IValue> Run(std::vector<c10::IValue> inputs) const;

  std::vector<Step> steps;
  std::vector<c10::IValue> constants;
  std::vector<int64_t> initial_sizes;
  std::vector<Slot> outputs;
  size_t input_count = 0;  // The inputs are the first registers.
  size_t register_count = 0;
};

}  // namespace opwright::runtime::compiled
