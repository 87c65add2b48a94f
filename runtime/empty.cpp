#include "runtime/empty.h"

#include <ATen/Context.h>
#include <ATen/EmptyTensor.h>
#include <ATen/native/TensorFactories.h>
#include <ATen/ops/resize_native.h>
#include <ATen/ops/set_native.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include "runtime/allocator.h"
#include "runtime/device.h"

namespace opwright::runtime {
namespace {

constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);

// c10::DeviceGuard without its virtual calls.
class OnDevice {
 public:
  explicit OnDevice(c10::Device device) {
    const c10::DeviceIndex wanted = IndexOf(device);
    changed_ = wanted != previous_;
    if (changed_) SetCurrentDevice(wanted);
  }
  ~OnDevice() {
    if (changed_) SetCurrentDevice(previous_);
  }

 private:
  const c10::DeviceIndex previous_ = CurrentDevice();
  bool changed_;
};

c10::TensorOptions CheckedOptions(std::optional<at::ScalarType> dtype,
                                  std::optional<at::Layout> layout,
                                  std::optional<at::Device> device,
                                  std::optional<bool> pin_memory) {
  TORCH_CHECK(layout.value_or(at::kStrided) == at::kStrided, kDeviceType,
              " has only strided tensors");
  TORCH_CHECK(!pin_memory.value_or(false), "Only dense CPU tensors can be pinned");
  return c10::TensorOptions().dtype(dtype).device(device.value_or(kDeviceType));
}

at::Tensor FilledIfDeterministic(at::Tensor tensor) {
  const at::Context& context = at::globalContext();
  if (context.deterministicAlgorithms() && context.deterministicFillUninitializedMemory()) {
    at::native::fill_empty_deterministic_(tensor);
  }
  return tensor;
}

at::Tensor EmptyInFormat(c10::IntArrayRef sizes, std::optional<at::ScalarType> dtype,
                         std::optional<at::Layout> layout, std::optional<at::Device> device,
                         std::optional<bool> pin_memory, std::optional<at::MemoryFormat> format) {
  const OnDevice on_device(CheckedOptions(dtype, layout, device, pin_memory).device());
  return FilledIfDeterministic(at::detail::empty_generic(sizes, &TheAllocator(), kKeys,
                                                         c10::dtype_or_default(dtype), format));
}

at::Tensor EmptyStrided(c10::IntArrayRef sizes, c10::IntArrayRef strides,
                        std::optional<at::ScalarType> dtype, std::optional<at::Layout> layout,
                        std::optional<at::Device> device, std::optional<bool> pin_memory) {
  const OnDevice on_device(CheckedOptions(dtype, layout, device, pin_memory).device());
  return FilledIfDeterministic(at::detail::empty_strided_generic(
      sizes, strides, &TheAllocator(), kKeys, c10::dtype_or_default(dtype)));
}

// Zeros that take no memory, which autograd makes for absent gradients.
at::Tensor EfficientZeros(c10::IntArrayRef sizes, std::optional<at::ScalarType> dtype,
                          std::optional<at::Layout> layout, std::optional<at::Device> device,
                          std::optional<bool> pin_memory) {
  at::detail::check_size_nonnegative(sizes);
  at::Tensor zeros = EmptyInFormat({0}, dtype, layout, device, pin_memory, std::nullopt);
  zeros = at::detail::make_tensor<c10::TensorImpl>(
      c10::Storage(zeros.storage()), kKeys.add(c10::DispatchKey::ZeroTensor), zeros.dtype());
  zeros.unsafeGetTensorImpl()->set_sizes_contiguous(sizes);
  zeros.storage().set_nbytes(zeros.nbytes());
  return zeros;
}

// With the storage large enough already, the CPU's kernels below change only metadata.
void GrowToHold(const c10::Storage& storage, c10::IntArrayRef sizes, c10::IntArrayRef strides,
                int64_t offset, size_t element_bytes) {
  at::detail::check_size_nonnegative(sizes);
  if (c10::multiply_integers(sizes) == 0 || offset < 0) return;
  const size_t bytes =
      strides.empty() ? at::detail::computeStorageNbytesContiguous(sizes, element_bytes, offset)
                      : at::detail::computeStorageNbytes(sizes, strides, element_bytes, offset);
  if (bytes > storage.nbytes()) ResizeStorage(storage, bytes);
}

const at::Tensor& Resize(const at::Tensor& self, c10::IntArrayRef sizes,
                         std::optional<at::MemoryFormat> format) {
  GrowToHold(self.storage(), sizes, {}, self.storage_offset(), self.itemsize());
  return at::native::resize_(self, sizes, format);
}

at::Tensor& SetStorage(at::Tensor& self, c10::Storage storage, int64_t offset,
                       c10::IntArrayRef sizes, c10::IntArrayRef strides) {
  if (storage.device() == self.device())
    GrowToHold(storage, sizes, strides, offset, self.itemsize());
  return at::native::set_storage_cpu_(self, std::move(storage), offset, sizes, strides);
}

at::Tensor& SetEmpty(at::Tensor& self) {
  return SetStorage(self, Empty({0}, {}, self.options()).storage(), 0, {0}, {});
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("empty.memory_format", TORCH_FN(EmptyInFormat));
  library.impl("empty_strided", TORCH_FN(EmptyStrided));
  library.impl("_efficientzerotensor", TORCH_FN(EfficientZeros));
  library.impl("resize_", TORCH_FN(Resize));
  library.impl("set_", TORCH_FN(SetEmpty));
  library.impl("set_.source_Storage_storage_offset", TORCH_FN(SetStorage));
}

}  // namespace

at::Tensor Empty(c10::IntArrayRef sizes, c10::IntArrayRef strides, c10::TensorOptions options) {
  const OnDevice on_device(options.device());
  // Meta has checked the sizes, so this skips what at::detail::empty_generic would do again.
  const size_t element_bytes = options.dtype().itemsize();
  const size_t bytes = strides.empty()
                           ? at::detail::computeStorageNbytesContiguous(sizes, element_bytes)
                           : at::detail::computeStorageNbytes(sizes, strides, element_bytes);
  c10::Allocator& allocator = TheAllocator();
  c10::Storage storage(c10::Storage::use_byte_size_t(), bytes, allocator.allocate(bytes),
                       &allocator, /*resizable=*/true);
  at::Tensor tensor =
      at::detail::make_tensor<c10::TensorImpl>(std::move(storage), kKeys, options.dtype());
  c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  if (!strides.empty()) {
    impl.set_sizes_and_strides(sizes, strides);
  } else {
    impl.set_sizes_contiguous(sizes);
    if (const auto format = options.memory_format_opt(); format > at::MemoryFormat::Contiguous) {
      impl.empty_tensor_restride(*format);
    }
  }
  return tensor;
}

void ResizeStorage(const c10::Storage& storage, size_t bytes) {
  TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
  const OnDevice on_device(storage.device());
  c10::DataPtr data = TheAllocator().allocate(bytes);
  if (const size_t kept = std::min(bytes, storage.nbytes());
      kept > 0 && storage.mutable_data() != nullptr) {
    TheAllocator().copy_data(data.get(), storage.data(), kept);
    TheAllocator().recordStream(storage.data_ptr(), ToTorch(CurrentStream(CurrentDevice())));
  }
  storage.set_data_ptr_noswap(std::move(data));
  storage.set_nbytes(bytes);
}

size_t SpanBytes(const at::Tensor& tensor) {
  return at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(), tensor.itemsize());
}

}  // namespace opwright::runtime
