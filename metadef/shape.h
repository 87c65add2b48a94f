#pragma once

#include <cstdint>
#include <initializer_list>

#include "metadef/inline_vector.h"

namespace opwright::metadef {

inline constexpr int kMaxRank = 64;
inline constexpr int kUnknownRank = -1;

// The size of one dimension: concrete, unknown or symbolic. It has no arithmetic of its own;
// DimAlgebra has.
class Dim {
 public:
  // A code that is not negative is a concrete size.
  constexpr Dim(int64_t code) : code_(code) {}
  static constexpr Dim Unknown() { return Dim(-1); }
  static constexpr Dim Symbol(int64_t id) { return Dim(-2 - id); }

  constexpr bool is_concrete() const { return code_ >= 0; }
  constexpr bool is_unknown() const { return code_ == -1; }
  constexpr bool is_symbol() const { return code_ < -1; }
  constexpr int64_t code() const { return code_; }
  constexpr int64_t symbol_id() const { return -2 - code_; }

 private:
  int64_t code_;
};

// Borrowed dimensions. A concrete tensor's sizes serve as they are.
class ShapeView {
 public:
  ShapeView() = default;
  ShapeView(const int64_t* codes, int rank) : codes_(codes), rank_(rank) {}

  bool has_rank() const { return rank_ != kUnknownRank; }
  int rank() const { return rank_; }
  Dim operator[](int axis) const { return Dim(codes_[axis]); }
  // For shapes known to be concrete, as in tiling.
  int64_t extent(int axis) const { return codes_[axis]; }

 private:
  const int64_t* codes_ = nullptr;
  int rank_ = 0;
};

class Shape {
 public:
  Shape() {}
  Shape(std::initializer_list<Dim> dims) {
    for (Dim dim : dims) push_back(dim);
  }
  explicit Shape(ShapeView view) : has_rank_(view.has_rank()) {
    for (int axis = 0; axis < view.rank(); ++axis) push_back(view[axis]);
  }
  static Shape UnknownRank() { return Shape(ShapeView(nullptr, kUnknownRank)); }

  void push_back(Dim dim) { codes_.push_back(dim.code()); }
  void set(int axis, Dim dim) { codes_[axis] = dim.code(); }

  int rank() const { return has_rank_ ? codes_.size() : kUnknownRank; }
  Dim operator[](int axis) const { return Dim(codes_[axis]); }
  const int64_t* codes() const { return codes_.begin(); }
  operator ShapeView() const { return {codes(), rank()}; }

 private:
  bool has_rank_ = true;
  InlineVector<int64_t, kMaxRank> codes_;
};

}  // namespace opwright::metadef
