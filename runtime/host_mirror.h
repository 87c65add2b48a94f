#pragma once

#include <ATen/core/Tensor.h>
#include <c10/util/SmallVector.h>

namespace opwright::runtime {

// Device tensors as CPU tensors, for the length of one CPU kernel. Tensors that share a storage
// share its mirror, so the kernel sees the same aliasing. Where the target is the host, the mirror
// is the memory itself and nothing is copied.
class HostMirror {
 public:
  enum Contents { kNeeded, kOverwritten };

  at::Tensor View(const at::Tensor& tensor, Contents contents = kNeeded);

  // Gives `tensor` the geometry and data that its view has now.
  void WriteBack(const at::Tensor& tensor);

  // The device's twin of a kernel's result: the original, if the result is one of the views.
  at::Tensor ToDevice(const at::Tensor& result, c10::Device device);

 private:
  template <class T>
  struct Pair {
    T device;
    T host;
  };

  const c10::Storage& HostStorageFor(const c10::Storage& storage);
  c10::Storage DeviceStorageFor(const c10::Storage& host, c10::Device device);

  c10::SmallVector<Pair<at::Tensor>, 6> tensors_;
  c10::SmallVector<Pair<c10::Storage>, 6> storages_;
};

}  // namespace opwright::runtime
