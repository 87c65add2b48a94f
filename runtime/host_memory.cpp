#include "runtime/host_memory.h"

#include <c10/core/RefcountedDeleter.h>
#include <c10/core/impl/alloc_cpu.h>

#include <map>
#include <mutex>

#include "runtime/alias.h"
#include "runtime/device.h"
#include "runtime/fork.h"

namespace opwright::runtime {
namespace {

class Pinner final : public c10::Allocator {
 public:
  static Pinner& Instance() {
    static auto& instance = *new Pinner;
    return instance;
  }

  c10::DataPtr allocate(size_t bytes) override {
    if (bytes == 0) return {nullptr, c10::kCPU};
    std::unique_ptr<void, c10::DeleterFnPtr> memory(c10::alloc_cpu(bytes), c10::free_cpu);
    TheTarget().MapHost(CurrentDevice(), memory.get(), bytes);
    const std::lock_guard lock(mutex_);
    ranges_[reinterpret_cast<uintptr_t>(memory.get())] = {bytes, CurrentDevice()};
    void* address = memory.release();
    return {address, address, [](void* pinned) { Instance().Free(pinned); }, c10::kCPU};
  }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

  bool Holds(const void* pointer) {
    const auto address = reinterpret_cast<uintptr_t>(pointer);
    const std::lock_guard lock(mutex_);
    const auto after = ranges_.upper_bound(address);
    return after != ranges_.begin() &&
           address - std::prev(after)->first < std::prev(after)->second.bytes;
  }

 private:
  struct Range {
    size_t bytes;
    int device;
  };

  void Free(void* address) {
    std::unique_lock lock(mutex_);
    const Range range = ranges_.extract(reinterpret_cast<uintptr_t>(address)).mapped();
    lock.unlock();
    TheTarget().UnmapHost(range.device, address, range.bytes);
    c10::free_cpu(address);
  }

  std::mutex& mutex_ = HoldAcrossFork(*new std::mutex);
  std::map<uintptr_t, Range> ranges_;
};

struct Mapping {
  c10::Storage host;
  c10::DeviceIndex device;
};

// A storage that keeps `storage`'s memory alive, even if that later moves to shared memory.
c10::Storage ShareOwnership(const c10::Storage& storage) {
  const c10::DataPtr& data = storage.mutable_data_ptr();
  storage.unsafeGetStorageImpl()->set_resizable(false);
  // Other owners, such as a shared-memory file, are recognized by their deleter, which must stay.
  const bool is_plain =
      data.get() == data.get_context() || data.get_deleter() == c10::refcounted_deleter;
  return is_plain ? c10::newStorageImplFromRefcountedDataPtr(storage) : storage;
}

}  // namespace

c10::Allocator& PinnedAllocator() { return Pinner::Instance(); }
bool IsPinned(const void* address) { return Pinner::Instance().Holds(address); }

at::Tensor MapHost(const at::Tensor& host, c10::Device device) {
  TORCH_CHECK_VALUE(host.is_cpu() && host.layout() == at::kStrided && !host.is_quantized() &&
                        !host.is_nested() && !host._is_zerotensor(),
                    "map_host needs a dense CPU tensor, but got ", host.toString());
  const c10::DeviceIndex index = IndexOf(device);
  const size_t bytes = host.storage().nbytes();
  c10::DataPtr data(nullptr, {kDeviceType, index});
  if (bytes > 0) {
    auto mapping = std::make_unique<Mapping>(ShareOwnership(host.storage()), index);
    void* address = TheTarget().MapHost(index, mapping->host.mutable_data(), bytes);
    data = {address, mapping.release(), ReleaseMapping, {kDeviceType, index}};
  }
  at::Tensor mapped =
      AliasOn(c10::Storage(c10::Storage::use_byte_size_t(), bytes, std::move(data)), host);
  // So that autograd notices a write through either.
  if (!host.is_inference() && !mapped.is_inference()) {
    mapped.unsafeGetTensorImpl()->set_version_counter(
        host.unsafeGetTensorImpl()->version_counter());
  }
  return mapped;
}

void ReleaseMapping(void* context) {
  Mapping* mapping = static_cast<Mapping*>(context);
  try {
    SynchronizeDevice(mapping->device);
    TheTarget().UnmapHost(mapping->device, mapping->host.mutable_data(), mapping->host.nbytes());
    delete mapping;
  } catch (const std::exception&) {
    // A deleter cannot throw, and a device that cannot be waited for may still use the memory.
  }
}

at::Tensor HostSideOf(const at::Tensor& mapped) {
  return AliasOn(mapped.storage().data_ptr().cast_context<Mapping>(ReleaseMapping)->host, mapped);
}

}  // namespace opwright::runtime
