// A libcublas for the simulated driver. It refuses what cuBLAS's manual forbids, and what would
// lose accuracy, and then multiplies on the CPU.
#include <dlfcn.h>
#include <immintrin.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace {

enum Status { kSuccess = 0, kNotInitialized = 1, kInvalidValue = 7, kNotSupported = 15 };
enum ElementType { kReal32 = 0, kReal64 = 1, kReal16 = 2, kRealBFloat16 = 14 };
constexpr int kCompute32 = 68, kCompute64 = 70;
constexpr int kDisallowReducedPrecisionReduction = 16;

struct Handle {
  void* stream = nullptr;
  int math_mode = 0;
};

template <class Function>
Function* FromDriver(const char* symbol) {
  return reinterpret_cast<Function*>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), symbol));
}

bool HasContext() {
  void* context;
  FromDriver<int(void**)>("cuCtxGetCurrent")(&context);
  return context != nullptr;
}

// Matrices that lie column by column.
struct Stack {
  void* data;
  int type;
  int64_t rows, columns, leading, stride, count;

  bool IsValid() const {
    const size_t size = type == kReal64 ? 8 : type == kReal32 ? 4 : 2;
    const auto address = reinterpret_cast<uintptr_t>(data);
    const size_t bytes = (IndexOf(count - 1, rows - 1, columns - 1) + 1) * size;
    return rows > 0 && columns > 0 && leading >= rows && address % size == 0 &&
           FromDriver<bool(uintptr_t, size_t)>("simulated_card_reaches")(address, bytes);
  }

  int64_t IndexOf(int64_t matrix, int64_t row, int64_t column) const {
    return matrix * stride + row + column * leading;
  }

  double Get(int64_t index) const {
    if (type == kReal64) return static_cast<double*>(data)[index];
    if (type == kReal32) return static_cast<float*>(data)[index];
    const uint32_t bits = static_cast<uint16_t*>(data)[index];
    return type == kReal16 ? _cvtsh_ss(bits) : std::bit_cast<float>(bits << 16);
  }

  void Set(int64_t index, double value) const {
    const auto bits = std::bit_cast<uint32_t, float>(value);
    if (type == kReal64) {
      static_cast<double*>(data)[index] = value;
    } else if (type == kReal32) {
      static_cast<float*>(data)[index] = value;
    } else {
      static_cast<uint16_t*>(data)[index] = type == kReal16
                                                ? _cvtss_sh(value, _MM_FROUND_TO_NEAREST_INT)
                                                : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
    }
  }
};

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

Status cublasCreate_v2(Handle** handle) {
  *handle = new Handle;
  return HasContext() ? kSuccess : kNotInitialized;
}
Status cublasSetStream_v2(Handle* handle, void* stream) {
  return handle->stream = stream, kSuccess;
}
Status cublasSetMathMode(Handle* handle, int mode) { return handle->math_mode = mode, kSuccess; }
const char* cublasGetStatusName(Status) { return "CUBLAS_STATUS (simulated)"; }

Status cublasGemmStridedBatchedEx(Handle* handle, int transposes_a, int transposes_b, int m, int n,
                                  int k, const void* alpha, void* a_data, int a_type, int lda,
                                  long long a_stride, void* b_data, int b_type, int ldb,
                                  long long b_stride, const void* beta, void* c_data, int c_type,
                                  int ldc, long long c_stride, int count, int compute_type,
                                  int algorithm) {
  // The default stream would not wait for the target's, which are non-blocking.
  if (!HasContext() || handle->stream == nullptr) return kNotInitialized;
  if (a_type != c_type || b_type != c_type || algorithm != -1 ||
      std::ranges::count(std::vector{kReal32, kReal64, kReal16, kRealBFloat16}, c_type) == 0 ||
      compute_type != (c_type == kReal64 ? kCompute64 : kCompute32) ||
      handle->math_mode != kDisallowReducedPrecisionReduction) {
    return kNotSupported;
  }
  const Stack a = {a_data,   a_type, transposes_a ? k : m, transposes_a ? m : k, lda,
                   a_stride, count};
  const Stack b = {b_data,   b_type, transposes_b ? n : k, transposes_b ? k : n, ldb,
                   b_stride, count};
  const Stack c = {c_data, c_type, m, n, ldc, c_stride, count};
  if (count < 1 || (count > 1 && c_stride == 0) || !a.IsValid() || !b.IsValid() || !c.IsValid()) {
    return kInvalidValue;
  }

  const auto factor = [&](const void* address) {
    return c_type == kReal64 ? *static_cast<const double*>(address)
                             : *static_cast<const float*>(address);
  };
  for (int matrix = 0; matrix < count; ++matrix) {
    for (int column = 0; column < n; ++column) {
      for (int row = 0; row < m; ++row) {
        double sum = 0;
        for (int i = 0; i < k; ++i) {
          sum += a.Get(transposes_a ? a.IndexOf(matrix, i, row) : a.IndexOf(matrix, row, i)) *
                 b.Get(transposes_b ? b.IndexOf(matrix, column, i) : b.IndexOf(matrix, i, column));
        }
        const int64_t index = c.IndexOf(matrix, row, column);
        c.Set(index, factor(alpha) * sum + (factor(beta) == 0 ? 0 : factor(beta) * c.Get(index)));
      }
    }
  }
  return kSuccess;
}

}  // extern "C"
#pragma GCC visibility pop
