#include <ATen/WrapDimUtils.h>
#include <ATen/core/IListRef.h>

#include <cstring>

#include "runtime/alias.h"
#include "runtime/copy.h"
#include "runtime/device.h"

namespace opwright::library {
namespace {

// Up to here, a copy on the host gains nothing from threads, and is over before a launch would be.
constexpr size_t kSmallBytes = 128 << 10;

// Whether `part` is a series of runs that lie end to end, each of which is one run in `out` too.
bool IsMadeOfRuns(const at::Tensor& part, const at::Tensor& out, int64_t axis) {
  const at::MemoryFormat format = out.suggest_memory_format();
  // The stride of an axis of size 1 may be anything.
  return out.size(axis) > 1 && part.dtype() == out.dtype() && part.is_contiguous(format) &&
         out.is_contiguous(format);
}

void CopyRuns(const at::Tensor& part, const at::Tensor& out, int64_t axis, int64_t start) {
  const int64_t step = out.stride(axis) * out.element_size();
  const int64_t run = step * part.size(axis);
  auto* to = static_cast<std::byte*>(out.mutable_data_ptr()) + start * step;
  const auto* from = static_cast<const std::byte*>(part.const_data_ptr());
  for (const std::byte* end = from + part.nbytes(); from < end; from += run) {
    std::memcpy(to, from, run);
    to += step * out.size(axis);
  }
}

}  // namespace

at::Tensor& cat_out(const at::ITensorListRef& parts, int64_t dim, at::Tensor& out) {
  if (out.numel() == 0) return out;
  const int64_t axis = at::maybe_wrap_dim(dim, out.dim());
  // One window slides along `out`: a new view for each part would cost as much as a small copy.
  at::Tensor window;
  int64_t start = 0;
  for (const at::Tensor& part : parts) {
    if (part.numel() == 0) continue;
    if (part.nbytes() <= kSmallBytes && runtime::TheTarget().IsHost() &&
        IsMadeOfRuns(part, out, axis)) {
      CopyRuns(part, out, axis, start);
    } else {
      if (!window.defined()) window = runtime::AliasOn(out.storage(), out);
      window.unsafeGetTensorImpl()->set_sizes_and_strides(
          part.sizes(), out.strides(), out.storage_offset() + start * out.stride(axis));
      if (!runtime::CopyByKernel(window, part)) window.copy_(part);
    }
    start += part.size(axis);
  }
  return out;
}

}  // namespace opwright::library
