#include "runtime/host_mirror.h"

#include <c10/core/CPUAllocator.h>
#include <c10/core/DeviceGuard.h>

#include "runtime/alias.h"
#include "runtime/allocator.h"
#include "runtime/copy.h"
#include "runtime/device.h"
#include "runtime/empty.h"

namespace opwright::runtime {
namespace {

using metadef::CopyKind;

// Waits, since the host side is about to be read or freed.
void Transfer(c10::Device device, void* to, const void* from, size_t bytes, CopyKind kind) {
  if (bytes == 0) return;
  const metadef::Stream stream = CurrentStream(device.index());
  TheTarget().Copy(stream, to, from, bytes, kind);
  Synchronize(stream);
}

void Upload(const at::Tensor& tensor, const at::Tensor& view) {
  Transfer(tensor.device(), tensor.mutable_data_ptr(), view.const_data_ptr(), SpanBytes(view),
           CopyKind::kHostToDevice);
}

// The storage's memory, kept alive for a kernel that holds on to its arguments.
c10::DataPtr Borrow(c10::Storage storage) {
  // Most arguments are only read. WriteBack announces the others.
  void* address = const_cast<void*>(storage.data());
  const auto release = [](void* owner) {
    c10::raw::intrusive_ptr::decref(static_cast<c10::StorageImpl*>(owner));
  };
  return {address, storage.unsafeReleaseStorageImpl(), release, c10::kCPU};
}

// Whether every byte from the tensor's first to its last is its own.
bool HasNoGaps(const at::Tensor& tensor) { return tensor.is_non_overlapping_and_dense(); }

}  // namespace

at::Tensor HostMirror::View(const at::Tensor& tensor, Contents contents) {
  for (const auto& known : tensors_) {
    if (known.device.is_same(tensor)) return known.host;
  }
  at::Tensor view = AliasOn(HostStorageFor(tensor.storage()), tensor);
  if (tensor._is_zerotensor()) {
    view.unsafeGetTensorImpl()->set_storage_keep_dtype(c10::Storage(
        c10::Storage::use_byte_size_t(), tensor.storage().nbytes(), c10::GetCPUAllocator()));
    view.zero_();
  } else if (!TheTarget().IsHost() && (contents == kNeeded || !HasNoGaps(tensor))) {
    Transfer(tensor.device(), view.mutable_data_ptr(), tensor.const_data_ptr(), SpanBytes(tensor),
             CopyKind::kDeviceToHost);
  }
  tensors_.push_back({tensor, view});
  return view;
}

void HostMirror::WriteBack(const at::Tensor& tensor) {
  const c10::DeviceGuard guard(tensor.device());
  const at::Tensor view = View(tensor);
  c10::TensorImpl* impl = tensor.unsafeGetTensorImpl();
  const c10::Storage storage = DeviceStorageFor(view.storage(), tensor.device());
  if (!storage.is_alias_of(tensor.storage())) impl->set_storage_keep_dtype(storage);
  if (view.sizes() != tensor.sizes() || view.strides() != tensor.strides() ||
      view.storage_offset() != tensor.storage_offset()) {
    impl->set_sizes_and_strides(view.sizes(), view.strides(), view.storage_offset());
  }
  if (view.is_conj() != tensor.is_conj()) impl->_set_conj(view.is_conj());
  if (view.is_neg() != tensor.is_neg()) impl->_set_neg(view.is_neg());
  if (TheTarget().IsHost()) {
    // The memory was written through the view, unseen by whoever has cached its contents.
    storage.mutable_data();
    return;
  }

  // The gaps may be other tensors', in use on other streams.
  if (!HasNoGaps(tensor) && !view.is_conj() && !view.is_neg()) {
    const at::Tensor twin = Empty(view.sizes(), view.strides(), tensor.options());
    Upload(twin, view);
    if (CopyByKernel(tensor, twin)) return;
  }
  Upload(tensor, view);
}

at::Tensor HostMirror::ToDevice(const at::Tensor& result, c10::Device device) {
  if (!result.defined()) return result;
  for (const auto& known : tensors_) {
    if (known.host.is_same(result)) return known.device;
  }
  TORCH_CHECK_NOT_IMPLEMENTED(
      result.layout() == at::kStrided && !result.is_quantized() && !result.is_nested(), kDeviceType,
      " has only plain strided tensors");
  return AliasOn(DeviceStorageFor(result.storage(), device), result);
}

const c10::Storage& HostMirror::HostStorageFor(const c10::Storage& storage) {
  for (const auto& known : storages_) {
    if (known.device.is_alias_of(storage)) return known.host;
  }
  // A mirror is as long as its storage, for the offsets' sake. Pages that no view covers are never
  // touched.
  c10::Allocator* allocator = c10::GetCPUAllocator();
  c10::DataPtr data =
      TheTarget().IsHost() ? Borrow(storage) : allocator->allocate(storage.nbytes());
  c10::Storage host(c10::Storage::use_byte_size_t(), storage.nbytes(), std::move(data), allocator,
                    storage.resizable());
  storages_.push_back({storage, std::move(host)});
  return storages_.back().host;
}

c10::Storage HostMirror::DeviceStorageFor(const c10::Storage& host, c10::Device device) {
  const bool is_host = TheTarget().IsHost();
  for (const auto& known : storages_) {
    if (!known.host.is_alias_of(host)) continue;
    // The kernel may have resized it.
    if (is_host && host.data() != known.device.data()) {
      known.device.set_data_ptr_noswap(AdoptHostMemory(host, device.index()));
      known.device.set_nbytes(host.nbytes());
    } else if (host.nbytes() != known.device.nbytes()) {
      ResizeStorage(known.device, host.nbytes());
    }
    return known.device;
  }

  const int64_t bytes = static_cast<int64_t>(host.nbytes());
  c10::Storage storage;
  if (is_host) {
    storage =
        c10::Storage(c10::Storage::use_byte_size_t(), bytes, AdoptHostMemory(host, device.index()),
                     &TheAllocator(), /*resizable=*/true);
  } else {
    storage = Empty({bytes}, {}, c10::TensorOptions(device).dtype(at::kByte)).storage();
    Transfer(device, storage.mutable_data(), host.data(), bytes, CopyKind::kHostToDevice);
  }
  storages_.push_back({storage, host});
  return storage;
}

}  // namespace opwright::runtime
