#include "targets/host/onednn/panel_product.h"

#include <dnnl.h>

#include <algorithm>
#include <stdexcept>
#include <tuple>

#include "targets/host/matrix/vectorized.h"

template <class T>
using FortranGemm = void(const char* transpose_a, const char* transpose_b, const int* m,
                         const int* n, const int* k, const T* alpha, const T* a, const int* lda,
                         const T* b, const int* ldb, const T* beta, T* c, const int* ldc);

template <class T>
using FortranGemmBatch = void(const char* transpose_a, const char* transpose_b, const int* m,
                              const int* n, const int* k, const T* alpha, T** a, const int* lda,
                              T** b, const int* ldb, const T* beta, T** c, const int* ldc,
                              const int* group_count, const int* group_size);

// libtorch exports the MKL that it was built with.
extern "C" FortranGemm<float> sgemm_;
extern "C" FortranGemm<double> dgemm_;
extern "C" FortranGemmBatch<float> sgemm_batch_;
extern "C" FortranGemmBatch<double> dgemm_batch_;
extern "C" int MKL_Set_Num_Threads_Local(int count);  // Returns the old count.

namespace opwright::host {
namespace {

// Tiling has divided the work already, and MKL would divide even a small product again.
class MklOnThisThread {
 public:
  MklOnThisThread() = default;
  MklOnThisThread(const MklOnThisThread&) = delete;
  ~MklOnThisThread() { MKL_Set_Num_Threads_Local(threads_); }

 private:
  const int threads_ = MKL_Set_Num_Threads_Local(1);
};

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
  if constexpr (std::same_as<T, float>) {
    if (out.rows * out.columns * k > kLargestSmallProduct) {
      const dnnl_status_t status =
          dnnl_sgemm(a.transpose, b.transpose, m, n, k, alpha, a.data, a.leading, b.data, b.leading,
                     beta, c.data, c.leading);
      if (status != dnnl_success) throw std::runtime_error("oneDNN could not multiply matrices");
      return;
    }
  }
  const MklOnThisThread guard;
  // It is column-major, so it is given the transposed product.
  std::get<FortranGemm<T>*>(std::tuple(&sgemm_, &dgemm_))(&b.transpose, &a.transpose, &n, &m, &k,
                                                          &alpha, b.data, &b.leading, a.data,
                                                          &a.leading, &beta, c.data, &c.leading);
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
T Dot(const T* a, const T* b, int64_t count) {
  T sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += (a[i] + 0u) * b[i];
  return sum;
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
    if (right.columns == 1 && right.row_stride == 1 && left.columns > 0) {
      *sums += (alpha + 0u) * Dot(left.Row<T>(row), right.Row<T>(0), left.columns);
      continue;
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

template <class T>
void MultiplySmallStack(const Matrix& out, const Matrix& left, const Matrix& right, T alpha, T beta,
                        const Stack& stack) {
  constexpr int kChunk = 128, kOneGroup = 1;
  const BlasMatrix<T> a(left), b(right), c(out);
  const int m = out.rows, n = out.columns, k = left.columns;
  const MklOnThisThread guard;
  for (int64_t first = 0; first < stack.count; first += kChunk) {
    const int count = std::min<int64_t>(kChunk, stack.count - first);
    T *lefts[kChunk], *rights[kChunk], *outs[kChunk];
    for (int i = 0; i < count; ++i) {
      lefts[i] = a.data + (first + i) * stack.left;
      rights[i] = b.data + (first + i) * stack.right;
      outs[i] = c.data + (first + i) * stack.out;
    }
    std::get<FortranGemmBatch<T>*>(std::tuple(&sgemm_batch_, &dgemm_batch_))(
        &b.transpose, &a.transpose, &n, &m, &k, &alpha, rights, &b.leading, lefts, &a.leading,
        &beta, outs, &c.leading, &kOneGroup, &count);
  }
}

template void MultiplySmallStack(const Matrix&, const Matrix&, const Matrix&, float, float,
                                 const Stack&);
template void MultiplySmallStack(const Matrix&, const Matrix&, const Matrix&, double, double,
                                 const Stack&);
template void MultiplyPanels(const Matrix&, const Matrix&, const Matrix&, float, float);
template void MultiplyPanels(const Matrix&, const Matrix&, const Matrix&, double, double);
template void MultiplyPanels(const Matrix&, const Matrix&, const Matrix&, uint16_t, uint16_t);
template void MultiplyPanels(const Matrix&, const Matrix&, const Matrix&, uint32_t, uint32_t);
template void MultiplyPanels(const Matrix&, const Matrix&, const Matrix&, uint64_t, uint64_t);

}  // namespace opwright::host
