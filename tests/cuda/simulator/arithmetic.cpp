#include "tests/cuda/simulator/arithmetic.h"

#include <immintrin.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <sstream>
#include <stdexcept>

namespace simulator {
namespace {

using Bits = uint64_t;

[[noreturn]] void Refuse(const Opcode& opcode) {
  throw std::runtime_error("the simulator does not know " + opcode.text);
}

template <class Function>
Operation EachLane(Function function) {
  return [function](Lanes& __restrict result, const Sources& sources) {
    const Function own = function;
    const auto &a = *sources[0], &b = *sources[1], &c = *sources[2], &d = *sources[3];
    for (int lane = 0; lane < kWarp; ++lane) result[lane] = own(a[lane], b[lane], c[lane], d[lane]);
  };
}

// An expression of the sources' bits.
#define ON_BITS(...)                                                                      \
  EachLane([=]([[maybe_unused]] Bits a, [[maybe_unused]] Bits b, [[maybe_unused]] Bits c, \
               [[maybe_unused]] Bits d) -> Bits { return __VA_ARGS__; })

double ToFloat(int width, Bits bits) {
  if (width == 16) return _cvtsh_ss(bits);
  return width == 32 ? std::bit_cast<float, uint32_t>(bits) : std::bit_cast<double>(bits);
}

Bits FromFloat(int width, double value) {
  if (width == 16) return _cvtss_sh(value, _MM_FROUND_TO_NEAREST_INT);
  return width == 32 ? std::bit_cast<uint32_t, float>(value) : std::bit_cast<Bits>(value);
}

// Rounding through float64 is harmless for everything but fma.
template <class Function>
Operation OnFloats(const Opcode& opcode, Function function) {
  const Type type = opcode.types[0];
  const int width = type.kind == 'x' ? 16 : type.bits;
  const bool flushes = opcode.Has("ftz") && width == 32;
  const auto flush = [=](double x) {
    return flushes && std::abs(x) < 0x1p-126 ? std::copysign(0.0, x) : x;
  };
  const auto one = [=](Bits a, Bits b) {
    return FromFloat(width, flush(function(flush(ToFloat(width, a)), flush(ToFloat(width, b)))));
  };
  return type.kind == 'x' ? ON_BITS(one(a, b) | one(a >> 16, b >> 16) << 16) : ON_BITS(one(a, b));
}

// For libdevice's float32 steps that round in one direction. `exact` has far more bits.
Bits RoundDirected(long double exact, char direction) {
  const float nearest = exact;
  const bool is_up = direction == 'p' || (direction == 'z' && exact < 0);
  const bool overshoots = is_up ? nearest < exact : nearest > exact;
  return FromFloat(32,
                   overshoots ? std::nextafter(nearest, is_up ? INFINITY : -INFINITY) : nearest);
}

Operation FloatOperation(const Opcode& opcode) {
  const std::string& name = opcode.name;
  const int width = opcode.types[0].bits;
  const auto x = [=](Bits bits) { return ToFloat(width, bits); };
  for (const char direction : {'z', 'm', 'p'}) {
    if (!opcode.Has(std::string{'r', direction})) continue;
    if (width != 32) Refuse(opcode);
    if (name == "add") return ON_BITS(RoundDirected(1.0L * x(a) + x(b), direction));
    if (name == "mul") return ON_BITS(RoundDirected(1.0L * x(a) * x(b), direction));
    if (name == "fma") return ON_BITS(RoundDirected(1.0L * x(a) * x(b) + x(c), direction));
    Refuse(opcode);
  }
  if (name == "fma" && opcode.types[0].kind == 'f' && width >= 32) {
    return width == 32 ? ON_BITS(FromFloat(32, std::fmaf(x(a), x(b), x(c))))
                       : ON_BITS(FromFloat(64, std::fma(x(a), x(b), x(c))));
  }
#define OPWRIGHT_FLOAT(mnemonic, ...) \
  if (name == #mnemonic)              \
  return OnFloats(opcode, [](double a, [[maybe_unused]] double b) { return __VA_ARGS__; })
  OPWRIGHT_FLOAT(add, a + b);
  OPWRIGHT_FLOAT(sub, a - b);
  OPWRIGHT_FLOAT(mul, a * b);
  OPWRIGHT_FLOAT(div, a / b);
  OPWRIGHT_FLOAT(neg, -a);
  OPWRIGHT_FLOAT(abs, std::abs(a));
  OPWRIGHT_FLOAT(min, std::fmin(a, b));
  OPWRIGHT_FLOAT(max, std::fmax(a, b));
  OPWRIGHT_FLOAT(copysign, std::copysign(b, a));
  OPWRIGHT_FLOAT(rcp, 1 / a);
  OPWRIGHT_FLOAT(sqrt, std::sqrt(a));
  OPWRIGHT_FLOAT(rsqrt, 1 / std::sqrt(a));
  OPWRIGHT_FLOAT(ex2, std::exp2(a));
  OPWRIGHT_FLOAT(lg2, std::log2(a));
  Refuse(opcode);
}

// Lanes that do not run are computed too, so nothing may trap.
Bits Quotient(Type type, Bits a, Bits b) {
  a = type.Extend(a), b = type.Extend(b);
  if (b == 0) return ~Bits{0};
  if (type.kind != 's') return a / b;
  return b == ~Bits{0} ? -a : static_cast<int64_t>(a) / static_cast<int64_t>(b);
}

Bits HighProduct(Type type, Bits a, Bits b) {
  const auto wide = [&](Bits x) -> __uint128_t {
    return type.kind == 's' ? static_cast<int64_t>(type.Extend(x)) : __int128_t{type.Extend(x)};
  };
  return wide(a) * wide(b) >> type.bits;
}

Bits Permute(Bits a, Bits b, Bits selectors) {
  const Bits bytes = static_cast<uint32_t>(a) | b << 32;
  Bits result = 0;
  for (int i = 0; i < 4; ++i, selectors >>= 4) {
    const Bits byte = bytes >> 8 * (selectors & 7) & 0xFF;
    result |= (selectors & 8 ? (byte >> 7) * 0xFF : byte) << 8 * i;
  }
  return result;
}

Bits ShiftLeft(Bits value, uint32_t count) { return count < 64 ? value << count : 0; }

Bits ShiftRight(Type type, Bits value, uint32_t count) {
  value = type.Extend(value);
  if (type.kind == 's') return static_cast<int64_t>(value) >> std::min(count, 63u);
  return count < 64 ? value >> count : 0;
}

// Flipping this bit makes the order of extended values that of unsigned ones.
Bits OrderBias(Type type) { return Bits{type.kind == 's'} << 63; }

Operation CarryOperation(const Opcode& opcode) {
  const Type type = opcode.types[0];
  if (type.bits != 32) Refuse(opcode);
  const Bits in = opcode.ReadsCarry(), low = type.Mask();
  if (opcode.name.starts_with("add")) return ON_BITS((a & low) + (b & low) + (c >> 32 & in));
  if (opcode.name.starts_with("sub")) return ON_BITS((a & low) - (b & low) - (c >> 32 & in));
  const int shift = opcode.Has("hi") ? 32 : 0;
  return ON_BITS((type.Extend(a) * type.Extend(b) >> shift & low) + (c & low) + (d >> 32 & in));
}

Operation IntegerOperation(const Opcode& opcode) {
  const std::string& name = opcode.name;
  const Type type = opcode.types[0];
  const auto x = [=](Bits bits) { return type.Extend(bits); };
  const auto is_less = [=](Bits a, Bits b) {
    return (x(a) ^ OrderBias(type)) < (x(b) ^ OrderBias(type));
  };
  if (opcode.Has("cc") || opcode.ReadsCarry()) return CarryOperation(opcode);
  if (opcode.Has("sat")) Refuse(opcode);
  if (name == "add") return ON_BITS(a + b);
  if (name == "sub") return ON_BITS(a - b);
  // A source that an instruction lacks is zero.
  if (name == "mul" || name == "mad") {
    return opcode.Has("hi") ? ON_BITS(HighProduct(type, a, b) + c) : ON_BITS(x(a) * x(b) + c);
  }
  if (name == "div") return ON_BITS(Quotient(type, a, b));
  if (name == "rem") return ON_BITS(a - Quotient(type, a, b) * b);
  if (name == "neg") return ON_BITS(-a);
  if (name == "abs") return ON_BITS(is_less(a, 0) ? -a : a);
  if (name == "min") return ON_BITS(is_less(a, b) ? a : b);
  if (name == "max") return ON_BITS(is_less(a, b) ? b : a);
  if (name == "and") return ON_BITS(a & b);
  if (name == "or") return ON_BITS(a | b);
  if (name == "xor") return ON_BITS(a ^ b);
  if (name == "not") return ON_BITS(~a);
  if (name == "shl") return ON_BITS(ShiftLeft(a, b));
  if (name == "shr") return ON_BITS(ShiftRight(type, a, b));
  if (name == "popc") return ON_BITS(std::popcount(x(a)));
  if (name == "clz") return ON_BITS(std::countl_zero(x(a)) - (64 - type.bits));
  if (name == "prmt" && opcode.modifiers.empty()) return ON_BITS(Permute(a, b, c));
  if (name == "bfe") {
    return ON_BITS(
        Type{type.kind, std::clamp<int>(c & 0xFF, 1, 64)}.Extend(ShiftRight(type, a, b & 0xFF)));
  }
  if (name == "bfi") {
    const auto field = [](Bits at, Bits size) { return ShiftLeft(ShiftLeft(1, size) - 1, at); };
    return ON_BITS((b & ~field(c, d)) | (ShiftLeft(a, c) & field(c, d)));
  }
  if (name == "shf" && opcode.Has("wrap")) {
    return opcode.Has("l") ? ON_BITS((x(a) | b << 32) << (c & 31) >> 32)
                           : ON_BITS((x(a) | b << 32) >> (c & 31));
  }
  Refuse(opcode);
}

Operation Comparison(const Opcode& opcode) {
  enum Outcome { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };
  static const std::map<std::string, int> kTests = {{"lt", kLess},
                                                    {"le", kLess | kEqual},
                                                    {"eq", kEqual},
                                                    {"ne", kLess | kGreater},
                                                    {"ge", kGreater | kEqual},
                                                    {"gt", kGreater},
                                                    {"num", kLess | kEqual | kGreater},
                                                    {"nan", kUnordered}};
  const Type type = opcode.types[0];
  const std::string& test = opcode.modifiers[0];
  const int accepted =
      test.ends_with('u') ? kTests.at(test.substr(0, 2)) | kUnordered : kTests.at(test);
  const auto holds = [=](auto a, auto b) {
    return (accepted & (a < b ? kLess : a == b ? kEqual : a > b ? kGreater : kUnordered)) != 0;
  };
  const auto on_floats = [=](int width, Bits a, Bits b) {
    return holds(ToFloat(width, a), ToFloat(width, b));
  };
  // Two predicates are written as the halves of one word.
  if (type.kind == 'x') return ON_BITS(on_floats(16, a, b) | on_floats(16, a >> 16, b >> 16) << 16);
  if (type.kind == 'f') return ON_BITS(on_floats(type.bits, a, b));
  return ON_BITS(holds(type.Extend(a) ^ OrderBias(type), type.Extend(b) ^ OrderBias(type)));
}

Bits Saturate(Type type, long double whole) {
  if (std::isnan(whole)) return type.bits == 64 ? Bits{1} << 63 : 0;
  if (type.kind == 'u') return std::clamp<long double>(whole, 0, type.Mask());
  const long double highest = type.Mask() >> 1;
  return static_cast<int64_t>(std::clamp(whole, -highest - 1, highest));
}

Operation Conversion(const Opcode& opcode) {
  const Type to = opcode.types.at(0), from = opcode.types.at(1);
  if (from.kind != 'f') {
    if (opcode.Has("sat") || (to.kind == 'f' && !opcode.Has("rn"))) Refuse(opcode);
    if (to.kind != 'f') return ON_BITS(to.Extend(from.Extend(a)));
    const auto exact = [=](Bits bits) -> long double {
      if (from.kind == 's') return static_cast<int64_t>(from.Extend(bits));
      return from.Extend(bits);
    };
    return ON_BITS(to.bits == 64 ? FromFloat(64, exact(a))
                                 : FromFloat(to.bits, static_cast<float>(exact(a))));
  }
  using Round = double (*)(double);
  Round round = [](double x) { return x; };
  if (opcode.Has("rni")) round = std::nearbyint;
  if (opcode.Has("rzi")) round = std::trunc;
  if (opcode.Has("rmi")) round = std::floor;
  if (opcode.Has("rpi")) round = std::ceil;
  if (opcode.Has("sat")) round = [](double x) { return x > 0 ? std::min(x, 1.0) : 0.0; };
  if (opcode.Has("rz") || opcode.Has("rm") || opcode.Has("rp")) Refuse(opcode);
  if (to.kind == 'f') return ON_BITS(FromFloat(to.bits, round(ToFloat(from.bits, a))));
  return ON_BITS(Saturate(to, round(ToFloat(from.bits, a))));
}

}  // namespace

Opcode::Opcode(const std::string& whole) : text(whole) {
  std::istringstream parts(whole);
  std::getline(parts, name, '.');
  for (std::string part; std::getline(parts, part, '.');) {
    if (part == "pred") {
      types.push_back({'p', 1});
    } else if (part == "f16x2") {
      types.push_back({'x', 32});
    } else if (part.find_first_of("bsuf") == 0 && std::isdigit(part[1])) {
      types.push_back({part[0], std::stoi(part.substr(1))});
    } else {
      modifiers.push_back(part);
    }
  }
}

bool Opcode::Has(std::string_view modifier) const {
  return std::ranges::count(modifiers, modifier) > 0;
}

Operation OperationOf(const Opcode& opcode) {
  if (opcode.types.empty()) Refuse(opcode);
  // Each address names its space, so a generic one is the same.
  if (opcode.name == "mov" || opcode.name == "cvta") return ON_BITS(a);
  if (opcode.name == "selp") return ON_BITS(c & 1 ? a : b);
  if (opcode.name == "setp") return Comparison(opcode);
  if (opcode.name == "cvt") return Conversion(opcode);
  const char kind = opcode.types[0].kind;
  return kind == 'f' || kind == 'x' ? FloatOperation(opcode) : IntegerOperation(opcode);
}

}  // namespace simulator
