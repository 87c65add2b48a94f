#include "metadef/dim_algebra.h"

#include <stdexcept>

namespace opwright::metadef {
namespace {

// Negative where the result is no size.
int64_t ApplyConcrete(DimOp op, int64_t a, int64_t b) {
  int64_t result = 0;
  switch (op) {
    case DimOp::kAdd:
      return __builtin_add_overflow(a, b, &result) ? -1 : result;
    case DimOp::kSubtract:
      return a - b;
    case DimOp::kMultiply:
      return __builtin_mul_overflow(a, b, &result) ? -1 : result;
    case DimOp::kFloorDivide:
      return b == 0 ? -1 : a / b;
  }
  return -1;
}

}  // namespace

bool DimAlgebra::Unify(Dim& a, Dim b) const {
  if (b.is_unknown() || a.code() == b.code()) return true;
  if (a.is_concrete() && b.is_concrete()) return false;
  if (!a.is_unknown() && !symbols_->RequireEqual(a, b)) return false;
  if (a.is_unknown() || b.is_concrete()) a = b;
  return true;
}

Dim DimAlgebra::Apply(DimOp op, Dim a, Dim b) const {
  if (a.is_unknown() || b.is_unknown()) return Dim::Unknown();
  if (a.is_symbol() || b.is_symbol()) return symbols_->Apply(op, a, b);
  const int64_t result = ApplyConcrete(op, a.code(), b.code());
  if (result < 0) {
    throw std::domain_error("a shape rule made an impossible size from " +
                            std::to_string(a.code()) + " and " + std::to_string(b.code()));
  }
  return result;
}

std::string DimAlgebra::ToString(ShapeView shape) const {
  if (!shape.has_rank()) return "[...]";
  std::string text = "[";
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const Dim dim = shape[axis];
    if (axis > 0) text += ", ";
    if (dim.is_concrete()) {
      text += std::to_string(dim.code());
    } else {
      text += dim.is_unknown() ? "?" : symbols_->ToString(dim);
    }
  }
  return text + "]";
}

}  // namespace opwright::metadef
