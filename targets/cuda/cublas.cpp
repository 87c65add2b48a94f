#include "targets/cuda/cublas.h"

#include <dlfcn.h>

#include <climits>
#include <map>
#include <mutex>
#include <optional>
#include <stdexcept>

namespace opwright::cuda {
namespace {

using metadef::DataType;
using Handle = struct cublasContext*;

// From cublas_api.h and library_types.h.
enum Operation : int { kAsItIs = 0, kTranspose = 1 };
enum ElementType : int { kReal32 = 0, kReal64 = 1, kReal16 = 2, kRealBFloat16 = 14 };
enum ComputeType : int { kCompute32 = 68, kCompute64 = 70 };
constexpr int kDefaultAlgorithm = -1;
constexpr int kDisallowReducedPrecisionReduction = 16;

struct Library {
  int (*create)(Handle*);
  int (*set_stream)(Handle, StreamHandle);
  int (*set_math_mode)(Handle, int);
  const char* (*status_name)(int);
  int (*gemm)(Handle, Operation, Operation, int m, int n, int k, const void* alpha, const void* a,
              ElementType, int lda, long long a_stride, const void* b, ElementType, int ldb,
              long long b_stride, const void* beta, void* c, ElementType, int ldc,
              long long c_stride, int count, ComputeType, int algorithm);
};

std::optional<Library> Open() {
  // A CUDA build of torch has loaded one of these already.
  for (const char* name : {"libcublas.so.13", "libcublas.so.12"}) {
    void* opened = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    const auto find = [&]<class Function>(Function& function, const char* symbol) {
      return (function = reinterpret_cast<Function>(dlsym(opened, symbol))) != nullptr;
    };
    Library library;
    if (opened != nullptr && find(library.create, "cublasCreate_v2") &&
        find(library.set_stream, "cublasSetStream_v2") &&
        find(library.set_math_mode, "cublasSetMathMode") &&
        find(library.status_name, "cublasGetStatusName") &&
        find(library.gemm, "cublasGemmStridedBatchedEx")) {
      return library;
    }
  }
  return std::nullopt;
}

const std::optional<Library>& TheLibrary() {
  static const std::optional<Library> library = Open();
  return library;
}

void CheckStatus(int status, const char* doing) {
  if (status == 0) return;
  throw std::runtime_error(std::string(TheLibrary()->status_name(status)) + " while " + doing);
}

// A handle belongs to the context that is current when it is made, and has one workspace.
Handle NewHandle(StreamHandle stream) {
  const Library& library = *TheLibrary();
  Handle handle;
  CheckStatus(library.create(&handle), "starting cuBLAS");
  CheckStatus(library.set_stream(handle, stream), "starting cuBLAS");
  // Otherwise partial sums may be rounded to 16 bits.
  CheckStatus(library.set_math_mode(handle, kDisallowReducedPrecisionReduction), "starting cuBLAS");
  return handle;
}

// The distance between columns, where the stack lies as cuBLAS expects: column by column.
std::optional<int> LeadingDimension(const MatrixStack& stack) {
  const int64_t distance = stack.columns == 1 ? stack.rows : stack.column_stride;
  const bool is_dense = stack.rows == 1 || stack.row_stride == 1;
  if (!is_dense || distance < stack.rows || distance > INT_MAX) return std::nullopt;
  return distance;
}

std::pair<Operation, int> FormOf(const MatrixStack& side) {
  if (const std::optional<int> distance = LeadingDimension(side)) return {kAsItIs, *distance};
  return {kTranspose, LeadingDimension(side.Transposed()).value()};
}

ElementType ElementTypeOf(DataType dtype) {
  if (dtype == DataType::kFloat16) return kReal16;
  if (dtype == DataType::kBFloat16) return kRealBFloat16;
  return dtype == DataType::kFloat64 ? kReal64 : kReal32;
}

}  // namespace

bool HasCublas() { return TheLibrary().has_value(); }

bool SuitsCublas(const MatrixStack& stack) {
  return LeadingDimension(stack) || LeadingDimension(stack.Transposed());
}

void Gemm(Queue queue, DataType dtype, const void* alpha, const MatrixStack& left,
          const MatrixStack& right, const void* beta, const MatrixStack& out) {
  if (!LeadingDimension(out) && LeadingDimension(out.Transposed())) {
    return Gemm(queue, dtype, alpha, right.Transposed(), left.Transposed(), beta, out.Transposed());
  }
  const auto [left_operation, left_distance] = FormOf(left);
  const auto [right_operation, right_distance] = FormOf(right);
  const ElementType type = ElementTypeOf(dtype);

  static std::mutex mutex;
  static auto& handles = *new std::map<StreamHandle, Handle>;
  const std::lock_guard lock(mutex);
  Handle& handle = handles[queue.stream];
  if (handle == nullptr) handle = NewHandle(queue.stream);
  NoteLaunch("cuBLAS's matrix product");
  CheckStatus(
      TheLibrary()->gemm(handle, left_operation, right_operation, out.rows, out.columns,
                         left.columns, alpha, left.address, type, left_distance, left.matrix_stride,
                         right.address, type, right_distance, right.matrix_stride, beta,
                         out.address, type, LeadingDimension(out).value(), out.matrix_stride,
                         out.count, type == kReal64 ? kCompute64 : kCompute32, kDefaultAlgorithm),
      "multiplying matrices");
}

}  // namespace opwright::cuda
