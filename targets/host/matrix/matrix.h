// Strided matrices of any real dtype, for hand-written host kernels.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "metadef/data_type.h"

namespace opwright::host {

// The dtype that a C++ type stands for. Integers are unsigned in C++, so that they wrap.
template <class T>
inline constexpr metadef::DataType kDataTypeOf = [] {
  using enum metadef::DataType;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? kFloat32 : kFloat64;
  return sizeof(T) == 2 ? kInt16 : sizeof(T) == 4 ? kInt32 : kInt64;
}();

// A view. Strides are in elements, and zero repeats a row or a column.
struct Matrix {
  std::byte* data;
  metadef::DataType dtype;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;

  template <class T>
  static Matrix Dense(T* data, int64_t rows, int64_t columns) {
    return {reinterpret_cast<std::byte*>(data), kDataTypeOf<T>, rows, columns, columns, 1};
  }

  std::byte* At(int64_t row, int64_t column) const {
    return data + (row * row_stride + column * column_stride) * SizeOf(dtype);
  }
  template <class T>
  T* Row(int64_t row) const {
    return reinterpret_cast<T*>(data) + row * row_stride;
  }

  Matrix Rows(int64_t first, int64_t count) const {
    return {At(first, 0), dtype, count, columns, row_stride, column_stride};
  }
  Matrix Columns(int64_t first, int64_t count) const {
    return {At(0, first), dtype, rows, count, row_stride, column_stride};
  }
  Matrix Transposed() const { return {data, dtype, columns, rows, column_stride, row_stride}; }

  bool IsDense() const { return column_stride == 1 && row_stride == columns; }
  // A dense matrix as one row.
  Matrix Flat() const { return {data, dtype, 1, rows * columns, rows * columns, 1}; }

  bool operator==(const Matrix&) const = default;
};

// Copies and converts. The two have one shape, and are the same view or do not overlap.
void Copy(Matrix to, Matrix from);

// Replaces each element of a dense float32 or float64 matrix with its exponential, by the loop of
// the op Exp, which the caller must link.
void Exponentiate(const Matrix& dense);

}  // namespace opwright::host
