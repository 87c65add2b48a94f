// The innermost step of Gemm, on matrices that are already of type T and laid out for it.
#pragma once

#include <concepts>

#include "targets/host/onednn/gemm.h"

namespace opwright::host {

// Whether rows are dense and apart, as BLAS wants them.
inline bool IsRowMajor(const Matrix& matrix) {
  return (matrix.column_stride == 1 || matrix.columns == 1) &&
         (matrix.row_stride >= matrix.columns || matrix.rows == 1) &&
         matrix.row_stride <= INT32_MAX;
}

// Whether MultiplyPanels can take the matrix as `left` or `right`. A row-major one always serves.
template <class T>
bool IsReadable(const Matrix& matrix) {
  return matrix.dtype == kDataTypeOf<T> &&
         (IsRowMajor(matrix) || (std::floating_point<T> && IsRowMajor(matrix.Transposed())));
}

// out = alpha * left x right + beta * out. `out` is row-major, and no extent exceeds 2^31.
template <class T>
void MultiplyPanels(const Matrix& out, const Matrix& left, const Matrix& right, T alpha, T beta);

// Up to this many multiplications MKL is faster than oneDNN, which takes longer to start.
inline constexpr int64_t kLargestSmallProduct = 36 * 36 * 36;

// MultiplyPanels for a stack of small floating-point products, in one call to MKL for many.
template <class T>
void MultiplySmallStack(const Matrix& out, const Matrix& left, const Matrix& right, T alpha, T beta,
                        const Stack& stack);

}  // namespace opwright::host
