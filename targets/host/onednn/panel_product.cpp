#include "targets/host/onednn/panel_product.h"

#include <algorithm>

#include "targets/host/matrix/vectorized.h"
#include "targets/host/onednn/engine.h"

template <class T>
using FortranGemm = void(const char* transpose_a, const char* transpose_b, const int* m,
                         const int* n, const int* k, const T* alpha, const T* a, const int* lda,
                         const T* b, const int* ldb, const T* beta, T* c, const int* ldc);

// libtorch exports the BLAS that it was built with.
extern "C" FortranGemm<float> sgemm_;
extern "C" FortranGemm<double> dgemm_;

namespace opwright::host {
namespace {

// oneDNN takes 0.25 us longer to start than BLAS does, which it makes up for from this many
// multiplications on.
constexpr int64_t kSmallestOneDnnProduct = 24 * 24 * 24;

template <class T>
struct BlasMatrix {
  explicit BlasMatrix(const Matrix& matrix)
      : data(matrix.Row<T>(0)), transpose(IsRowMajor(matrix) ? 'N' : 'T') {
    const Matrix stored = transpose == 'N' ? matrix : matrix.Transposed();
    leading = static_cast<int>(stored.rows == 1 ? stored.columns : stored.row_stride);
  }

  T* data;
  char transpose;
  int leading;
};

template <class T>
void MultiplyByLibrary(const Matrix& out, const Matrix& left, const Matrix& right, T alpha,
                       T beta) {
  const BlasMatrix<T> a(left), b(right), c(out);
  const int m = out.rows, n = out.columns, k = left.columns;
  const auto call_blas = [&](FortranGemm<T>* gemm) {
    // It is column-major, so it is given the transposed product.
    gemm(&b.transpose, &a.transpose, &n, &m, &k, &alpha, b.data, &b.leading, a.data, &a.leading,
         &beta, c.data, &c.leading);
  };
  if constexpr (std::same_as<T, double>) {
    call_blas(dgemm_);
  } else if (out.rows * out.columns * k < kSmallestOneDnnProduct) {
    call_blas(sgemm_);
  } else {
    onednn::Engine();
    dnnl::error::wrap_c_api(dnnl_sgemm(a.transpose, b.transpose, m, n, k, alpha, a.data, a.leading,
                                       b.data, b.leading, beta, c.data, c.leading),
                            "oneDNN could not multiply matrices");
  }
}

// Adds `kTerms` rows of `right` to a row of the output, each times its element of `left`.
template <int kTerms, class T>
void AddRows(T* __restrict out, const T* left, const Matrix& right, int64_t first, T alpha) {
  using Promoted = decltype(T() + 0u);  // Left alone, 16 bits would become a signed int.
  Promoted factors[kTerms];
  for (int term = 0; term < kTerms; ++term) factors[term] = Promoted{alpha} * left[first + term];
  const T* rows = right.Row<T>(first);
  const int64_t columns = right.columns, stride = right.row_stride;
  for (int64_t column = 0; column < columns; ++column) {
    Promoted sum = out[column];
    for (int term = 0; term < kTerms; ++term) sum += factors[term] * rows[term * stride + column];
    out[column] = sum;
  }
}

template <class T>
void MultiplyByLoops(const Matrix& out, const Matrix& left, const Matrix& right, T alpha, T beta) {
  for (int64_t row = 0; row < out.rows; ++row) {
    T* sums = out.Row<T>(row);
    if (beta == 0) {
      std::fill_n(sums, out.columns, 0);
    } else if (beta != 1) {
      std::for_each_n(sums, out.columns, [=](T& sum) { sum *= beta + 0u; });
    }
    int64_t k = 0;
    for (; k + 4 <= left.columns; k += 4) AddRows<4>(sums, left.Row<T>(row), right, k, alpha);
    for (; k < left.columns; ++k) AddRows<1>(sums, left.Row<T>(row), right, k, alpha);
  }
}

}  // namespace

template <class T>
void MultiplyPanels(const Matrix& out, const Matrix& left, const Matrix& right, T alpha, T beta) {
  if constexpr (std::floating_point<T>) {
    if (left.columns > 0) return MultiplyByLibrary(out, left, right, alpha, beta);
  }
  Vectorized([&] { MultiplyByLoops(out, left, right, alpha, beta); });
}

template void MultiplyPanels(const Matrix&, const Matrix&, const Matrix&, float, float);
template void MultiplyPanels(const Matrix&, const Matrix&, const Matrix&, double, double);
template void MultiplyPanels(const Matrix&, const Matrix&, const Matrix&, uint16_t, uint16_t);
template void MultiplyPanels(const Matrix&, const Matrix&, const Matrix&, uint32_t, uint32_t);
template void MultiplyPanels(const Matrix&, const Matrix&, const Matrix&, uint64_t, uint64_t);

}  // namespace opwright::host
