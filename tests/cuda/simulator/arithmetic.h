// PTX's instructions that only compute, as far as LLVM and libdevice use them.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace simulator {

inline constexpr int kWarp = 32;

// One register of a warp. Bits above those of the type that was written may hold anything.
using Lanes = std::array<uint64_t, kWarp>;
using Sources = std::array<const Lanes*, 4>;
using Operation = std::function<void(Lanes& __restrict result, const Sources&)>;

struct Type {
  char kind;  // b, s, u or f; or p for a predicate, and x for two float16.
  int bits;

  uint64_t Mask() const { return ~uint64_t{0} >> (64 - bits); }
  // The 64 bits of the same number.
  uint64_t Extend(uint64_t value) const {
    const uint64_t sign = uint64_t{kind == 's'} << (bits - 1);
    return ((value & Mask()) ^ sign) - sign;
  }
};

// Such as cvt.rn.f32.s64.
struct Opcode {
  explicit Opcode(const std::string& text);
  bool Has(std::string_view modifier) const;
  // A 32-bit result leaves its carry in the next bit, which comes back in as the last source.
  bool ReadsCarry() const { return name == "addc" || name == "subc" || name == "madc"; }

  std::string text;
  std::string name;
  std::vector<std::string> modifiers;
  std::vector<Type> types;
};

// Throws for an instruction that it does not know. Approximate ones are computed exactly.
Operation OperationOf(const Opcode& opcode);

}  // namespace simulator
