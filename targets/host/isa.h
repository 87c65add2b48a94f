#pragma once

#include <string_view>

namespace opwright::host {

// In the order of INSTRUCTION_SETS in machine.py.
enum Isa { kBaseline, kAvx2, kAvx512, kIsaCount };

inline constexpr std::string_view kIsaNames[kIsaCount] = {"baseline", "avx2", "avx512"};

constexpr int VectorBytes(Isa isa) { return 16 << isa; }

// Throws if OPWRIGHT_ISA names an instruction set that this CPU lacks, or none at all.
Isa ChooseIsa();

// The one that OPWRIGHT_ISA names, or else the best that this CPU has.
inline Isa ActiveIsa() {
  static const Isa isa = ChooseIsa();
  return isa;
}

}  // namespace opwright::host
