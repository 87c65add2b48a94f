#include "metadef/data_type.h"

#include <ostream>
#include <utility>

namespace opwright::metadef {
namespace {

using enum DataType;

// PyTorch promotes these only to floating types.
bool IsWideUnsigned(DataType type) { return type == kUInt16 || type == kUInt32 || type == kUInt64; }

DataType Wider(DataType a, DataType b) { return SizeOf(a) > SizeOf(b) ? a : b; }

}  // namespace

DataType ComplexOf(DataType real) {
  if (real == kFloat16) return kComplex32;
  return real == kFloat64 ? kComplex128 : kComplex64;
}

DataType PromoteTypes(DataType a, DataType b) {
  if (a == b) return a;
  if (KindOf(a) > KindOf(b)) std::swap(a, b);
  if (KindOf(b) == TypeKind::kOther) return kUndefined;
  if (IsWideUnsigned(a) || IsWideUnsigned(b)) return KindOf(b) == TypeKind::kFloat ? b : kUndefined;
  if (KindOf(a) == TypeKind::kFloat && KindOf(b) == TypeKind::kComplex) {
    return Wider(ComplexOf(a), b);
  }
  if (KindOf(a) != KindOf(b)) return b;
  if (SizeOf(a) != SizeOf(b)) return Wider(a, b);
  // Neither of uint8 and int8, or of float16 and bfloat16, holds the other.
  return KindOf(a) == TypeKind::kInteger ? kInt16 : kFloat32;
}

std::ostream& operator<<(std::ostream& out, DataType type) { return out << InfoOf(type).name; }

}  // namespace opwright::metadef
