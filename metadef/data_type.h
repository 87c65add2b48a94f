#pragma once

#include <array>
#include <cstdint>
#include <iosfwd>

namespace opwright::metadef {

// The values are PyTorch's. A type that has no name here still passes through inference.
enum class DataType : int8_t {
  kUndefined = -1,
  kUInt8 = 0,
  kInt8 = 1,
  kInt16 = 2,
  kInt32 = 3,
  kInt64 = 4,
  kFloat16 = 5,
  kFloat32 = 6,
  kFloat64 = 7,
  kComplex32 = 8,
  kComplex64 = 9,
  kComplex128 = 10,
  kBool = 11,
  kBFloat16 = 15,
  kUInt16 = 27,
  kUInt32 = 28,
  kUInt64 = 29,
};

// An upper bound on the values above, for tables indexed by type.
inline constexpr int kDataTypeLimit = 32;

// In order of promotion. kOther is a type without a name here.
enum class TypeKind : int8_t { kBool, kInteger, kFloat, kComplex, kOther };

struct DataTypeInfo {
  const char* name;
  TypeKind kind;
  int bytes;  // Zero for kOther.
};

constexpr DataTypeInfo InfoOf(DataType type) {
  using enum DataType;
  // clang-format off
  switch (type) {
    case kBool:       return {"bool",       TypeKind::kBool,    1};
    case kUInt8:      return {"uint8",      TypeKind::kInteger, 1};
    case kInt8:       return {"int8",       TypeKind::kInteger, 1};
    case kUInt16:     return {"uint16",     TypeKind::kInteger, 2};
    case kInt16:      return {"int16",      TypeKind::kInteger, 2};
    case kUInt32:     return {"uint32",     TypeKind::kInteger, 4};
    case kInt32:      return {"int32",      TypeKind::kInteger, 4};
    case kUInt64:     return {"uint64",     TypeKind::kInteger, 8};
    case kInt64:      return {"int64",      TypeKind::kInteger, 8};
    case kFloat16:    return {"float16",    TypeKind::kFloat,   2};
    case kBFloat16:   return {"bfloat16",   TypeKind::kFloat,   2};
    case kFloat32:    return {"float32",    TypeKind::kFloat,   4};
    case kFloat64:    return {"float64",    TypeKind::kFloat,   8};
    case kComplex32:  return {"complex32",  TypeKind::kComplex, 4};
    case kComplex64:  return {"complex64",  TypeKind::kComplex, 8};
    case kComplex128: return {"complex128", TypeKind::kComplex, 16};
    default:          return {"an opaque dtype", TypeKind::kOther, 0};
  }
  // clang-format on
}

// InfoOf by index: these are read many times in each op call.
inline constexpr auto kDataTypeTable = [] {
  std::array<DataTypeInfo, 256> table;
  for (int code = 0; code < 256; ++code) table[code] = InfoOf(static_cast<DataType>(code));
  return table;
}();

constexpr int SizeOf(DataType type) { return kDataTypeTable[static_cast<uint8_t>(type)].bytes; }
constexpr TypeKind KindOf(DataType type) { return kDataTypeTable[static_cast<uint8_t>(type)].kind; }

// The smallest type that holds both, as torch.promote_types has it, or kUndefined.
DataType PromoteTypes(DataType a, DataType b);

// The complex type whose parts are at least as wide as the floating type `real`.
DataType ComplexOf(DataType real);

std::ostream& operator<<(std::ostream& out, DataType type);

}  // namespace opwright::metadef
