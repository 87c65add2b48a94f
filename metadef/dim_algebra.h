#pragma once

#include <string>

#include "metadef/shape.h"

namespace opwright::metadef {

enum class DimOp { kAdd, kSubtract, kMultiply, kFloorDivide };

// Gives symbolic dimensions their meaning. The runtime implements it over SymInt. Each method
// receives concrete or symbolic dimensions, at least one of them symbolic.
class SymbolTable {
 public:
  virtual ~SymbolTable() = default;
  // Whether a == b holds now. A tracer guards on the answer, and says no if it cannot tell.
  virtual bool IsEqual(Dim a, Dim b) = 0;
  // Asserts a == b, at run time if need be. False if it is known not to hold.
  virtual bool RequireEqual(Dim a, Dim b) = 0;
  virtual Dim Apply(DimOp op, Dim a, Dim b) = 0;
  virtual std::string ToString(Dim symbol) = 0;
};

// Arithmetic over all three kinds of dimension, so that a shape rule is written once.
class DimAlgebra {
 public:
  // `symbols` may be null where no dimension is symbolic.
  explicit DimAlgebra(SymbolTable* symbols = nullptr) : symbols_(symbols) {}

  // False where either side is unknown.
  bool IsEqual(Dim a, Dim b) const {
    if (a.is_unknown() || b.is_unknown()) return false;
    if (a.code() == b.code()) return true;
    return (a.is_symbol() || b.is_symbol()) && symbols_->IsEqual(a, b);
  }

  // Requires `a` to equal `b`, and leaves in it the better known of the two. False if they differ.
  bool Unify(Dim& a, Dim b) const;

  Dim Add(Dim a, Dim b) const { return Apply(DimOp::kAdd, a, b); }
  // A concrete result must not be negative, nor a divisor zero: both throw std::domain_error.
  Dim Subtract(Dim a, Dim b) const { return Apply(DimOp::kSubtract, a, b); }
  Dim Multiply(Dim a, Dim b) const { return Apply(DimOp::kMultiply, a, b); }
  Dim FloorDivide(Dim a, Dim b) const { return Apply(DimOp::kFloorDivide, a, b); }

  // As in "[2, ?, s0]", or "[...]" for an unknown rank.
  std::string ToString(ShapeView shape) const;

 private:
  Dim Apply(DimOp op, Dim a, Dim b) const;

  SymbolTable* symbols_;
};

}  // namespace opwright::metadef
