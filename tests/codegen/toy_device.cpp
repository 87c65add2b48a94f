#include "tests/codegen/toy_device.h"

#include <ATen/EmptyTensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/native/CPUFallback.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/view_native.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/impl/alloc_cpu.h>
#include <torch/library.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <map>

namespace toy {
namespace {

constexpr auto kToy = c10::DeviceType::PrivateUse1;
constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);

thread_local c10::DeviceIndex current_device = 0;
std::atomic<int64_t> live_blocks = 0;
std::atomic<int64_t> kernel_calls = 0;

struct Guard final : c10::impl::DeviceGuardImplInterface {
  c10::DeviceType type() const override { return kToy; }
  c10::Device getDevice() const override { return {kToy, current_device}; }
  void setDevice(c10::Device device) const override { current_device = device.index(); }
  void uncheckedSetDevice(c10::Device device) const noexcept override { setDevice(device); }
  c10::Device exchangeDevice(c10::Device device) const override {
    return {kToy, std::exchange(current_device, device.index())};
  }
  c10::DeviceIndex deviceCount() const noexcept override { return 2; }
  c10::Stream getStream(c10::Device device) const override {
    return c10::Stream(c10::Stream::DEFAULT, device);
  }
  c10::Stream exchangeStream(c10::Stream stream) const override { return stream; }
  void record(void**, const c10::Stream&, c10::DeviceIndex, c10::EventFlag) const override {}
  void block(void*, const c10::Stream&) const override {}
};

struct Hooks final : at::PrivateUse1HooksInterface {
  bool hasPrimaryContext(c10::DeviceIndex) const override { return true; }
};

struct Allocator final : c10::Allocator {
  c10::DataPtr allocate(size_t size) override {
    void* data = c10::alloc_cpu(size + 1);
    std::memset(data, 0x55, size);  // What no kernel wrote is then the same in every run.
    ++live_blocks;
    return {data, data, &Free, c10::Device(kToy, current_device)};
  }
  void copy_data(void* to, const void* from, size_t size) const override {
    default_copy_data(to, from, size);
  }
  static void Free(void* data) {
    --live_blocks;
    c10::free_cpu(data);
  }
} allocator;

C10_REGISTER_GUARD_IMPL(PrivateUse1, Guard);
[[maybe_unused]] const bool registered = [] {
  c10::SetAllocator(kToy, &allocator);
  at::RegisterPrivateUse1HooksInterface(new Hooks);
  return true;
}();

at::Tensor Empty(c10::IntArrayRef sizes, std::optional<at::ScalarType> dtype,
                 std::optional<at::Layout>, std::optional<at::Device> device, std::optional<bool>,
                 std::optional<at::MemoryFormat> format) {
  const c10::OptionalDeviceGuard guard(device);
  return at::detail::empty_generic(sizes, &allocator, kKeys, c10::dtype_or_default(dtype), format);
}

at::Tensor EmptyStrided(c10::IntArrayRef sizes, c10::IntArrayRef strides,
                        std::optional<at::ScalarType> dtype, std::optional<at::Layout>,
                        std::optional<at::Device> device, std::optional<bool>) {
  const c10::OptionalDeviceGuard guard(device);
  return at::detail::empty_strided_generic(sizes, strides, &allocator, kKeys,
                                           c10::dtype_or_default(dtype));
}

const at::Tensor& Resize(const at::Tensor& self, c10::IntArrayRef sizes,
                         std::optional<at::MemoryFormat> format) {
  const c10::DeviceGuard guard(self.device());
  c10::TensorImpl* impl = self.unsafeGetTensorImpl();
  if (self.sizes() != sizes) impl->set_sizes_contiguous(sizes);
  if (format) impl->empty_tensor_restride(*format);
  const size_t needed = (self.storage_offset() + self.numel()) * self.itemsize();
  if (const c10::Storage& storage = self.storage(); needed > storage.nbytes()) {
    c10::DataPtr grown = allocator.allocate(needed);
    std::memcpy(grown.get(), storage.data(), storage.nbytes());
    storage.set_data_ptr_noswap(std::move(grown));
    storage.set_nbytes(needed);
  }
  return self;
}

at::Tensor CopyFrom(const at::Tensor& from, const at::Tensor& to, bool) {
  OnCpu(to).copy_(OnCpu(from));
  return to;
}

at::Tensor CopyFromAndResize(const at::Tensor& from, const at::Tensor& to) {
  return CopyFrom(from, to.resize_(from.sizes()), false);
}

void Fallback(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  at::native::cpu_fallback(op, stack);
}

// CPU tensors for one call. Tensors that are the same, or share memory, still do.
class CpuViews {
 public:
  at::Tensor Of(const at::Tensor& tensor) {
    if (!tensor.defined() || tensor.is_cpu()) return tensor;
    auto& [original, view] = views_[tensor.unsafeGetTensorImpl()];
    if (!view.defined()) {
      original = tensor;
      view = NewView(tensor);
    }
    return view;
  }

  c10::IValue Of(const c10::IValue& value) {
    if (value.isTensor()) {
      TORCH_CHECK(!value.toTensor().defined() || value.toTensor().is_cpu() ||
                      value.toTensor().device().index() == current_device,
                  "toy: the kernel is not on its tensors' device");
      return Of(value.toTensor());
    }
    if (!value.isList()) return value;
    c10::impl::GenericList list(value.toList().elementType());
    for (const c10::IValue& item : value.toListRef()) list.push_back(Of(item));
    return list;
  }

  // A few CPU kernels give their output other strides. The device tensor keeps its own.
  void RestoreLayouts() {
    for (auto& [impl, pair] : views_) {
      const auto& [original, view] = pair;
      TORCH_CHECK(view.sizes() == original.sizes(), "toy: an output had the wrong size");
      if (view.strides() != original.strides() || view.data_ptr() != original.data_ptr()) {
        NewView(original).copy_(view.clone());
      }
    }
  }

 private:
  at::Tensor NewView(const at::Tensor& tensor) {
    c10::Storage& storage = storages_[tensor.storage().unsafeGetStorageImpl()];
    if (!storage) {
      storage = c10::Storage(c10::Storage::use_byte_size_t(), tensor.storage().nbytes(),
                             c10::DataPtr(tensor.storage().mutable_data(), c10::kCPU));
    }
    at::Tensor view = at::detail::make_tensor<c10::TensorImpl>(
        c10::Storage(storage), c10::DispatchKeySet(c10::DispatchKey::CPU), tensor.dtype());
    view.unsafeGetTensorImpl()->set_sizes_and_strides(tensor.sizes(), tensor.strides(),
                                                      tensor.storage_offset());
    view._set_conj(tensor.is_conj());
    view._set_neg(tensor.is_neg());
    return view;
  }

  std::map<c10::TensorImpl*, std::pair<at::Tensor, at::Tensor>> views_;
  std::map<c10::StorageImpl*, c10::Storage> storages_;
};

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  m.impl("empty.memory_format", &Empty);
  m.impl("empty_strided", &EmptyStrided);
  m.impl("resize_", &Resize);
  m.impl("_copy_from", &CopyFrom);
  m.impl("_copy_from_and_resize", &CopyFromAndResize);
  m.impl("as_strided", &at::native::as_strided_tensorimpl);
  m.impl("view", &at::native::view);
  m.impl("_reshape_alias", &at::native::_reshape_alias);
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, m) {
  m.fallback(torch::CppFunction::makeFromBoxedFunction<&Fallback>());
}

TORCH_LIBRARY_FRAGMENT(toy_probe, m) {
  m.def("live_blocks", [] { return live_blocks.load(); });
  m.def("kernel_calls", [] { return kernel_calls.load(); });
  m.def("current_device", [] { return int64_t{current_device}; });
}

}  // namespace

c10::DeviceIndex CurrentDevice() { return current_device; }

at::Tensor OnCpu(const at::Tensor& tensor) { return CpuViews().Of(tensor); }

void RunOnCpu(const char* name, const char* overload, std::vector<c10::IValue> arguments) {
  ++kernel_calls;
  CpuViews views;
  for (c10::IValue& argument : arguments) argument = views.Of(argument);
  c10::Dispatcher::singleton().findSchemaOrThrow(name, overload).callBoxed(arguments);
  views.RestoreLayouts();
}

}  // namespace toy
