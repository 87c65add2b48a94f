// Matrix products by cuBLAS, which is opened at run time like the driver.
#pragma once

#include "targets/cuda/cuda_kernel.h"

namespace opwright::cuda {

// Equal matrices in device memory. Strides are in elements.
struct MatrixStack {
  void* address;
  int64_t count, rows, columns;
  int64_t matrix_stride, row_stride, column_stride;

  MatrixStack Transposed() const {
    return {address, count, columns, rows, matrix_stride, column_stride, row_stride};
  }
};

// Opens the library on first use.
bool HasCublas();

// Whether cuBLAS can take it as it lies: dense along one axis, and without overlap along the other.
bool SuitsCublas(const MatrixStack& stack);

// Queues out = alpha * left @ right + beta * out, on floats whose extents are from 1 to INT_MAX.
// Sums and the two factors are float64 for that type, and otherwise float32.
void Gemm(Queue queue, metadef::DataType dtype, const void* alpha, const MatrixStack& left,
          const MatrixStack& right, const void* beta, const MatrixStack& out);

}  // namespace opwright::cuda
