#include "targets/host/isa.h"

#include <cstdlib>
#include <stdexcept>
#include <string>

namespace opwright::host {

Isa ChooseIsa() {
  const Isa best = __builtin_cpu_supports("x86-64-v4")   ? kAvx512
                   : __builtin_cpu_supports("x86-64-v3") ? kAvx2
                                                         : kBaseline;
  const char* forced = std::getenv("OPWRIGHT_ISA");
  if (forced == nullptr || *forced == '\0') return best;
  std::string choices;
  for (int isa = kBaseline; isa <= best; ++isa) {
    if (kIsaNames[isa] == forced) return static_cast<Isa>(isa);
    choices.append(isa == kBaseline ? "" : ", ").append(kIsaNames[isa]);
  }
  throw std::invalid_argument(std::string("OPWRIGHT_ISA is '") + forced +
                              "', but this CPU runs only: " + choices);
}

}  // namespace opwright::host
