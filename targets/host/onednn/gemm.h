#pragma once

#include "targets/host/matrix/matrix.h"

namespace opwright::host {

// out = alpha * left x right + beta * addend, computed in T: float, double, or an unsigned integer
// of 16, 32 or 64 bits. Each matrix has any strides and any dtype. As in BLAS, a factor of zero
// means that its term is not read.
template <class T>
struct Product {
  Matrix out;
  Matrix left;
  Matrix right;
  T alpha = 1;
  T beta = 0;
  Matrix addend = out;
};

// For one block of a kernel. It keeps nothing of the operands between calls.
template <class T>
void Gemm(Product<T> product);

// Products like a first one, each of whose matrices lies a stride after the last.
struct Stack {
  int64_t count;
  int64_t out, left, right, addend;
};

template <class T>
void Gemm(Product<T> first, const Stack& stack);

}  // namespace opwright::host
