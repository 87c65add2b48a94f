// A version counter misses a write through `.data`, so the watch is on the storage: PyTorch drops a
// storage's materializer whenever anything asks for its memory in order to write. A storage without
// one has thus been written, or is new and may lie where an old weight did.
#include "runtime/compiled/weight_watch.h"

#include <c10/core/impl/COW.h>

#include <mutex>

#include "runtime/fork.h"
#include "runtime/host_memory.h"

namespace opwright::runtime::compiled {
namespace {

std::mutex& mutex = HoldAcrossFork(*new std::mutex);
int64_t epoch = 0;

// Whether the storage is as it was when this was last asked. A template, since older versions of
// PyTorch have no materializers.
template <class Storage>
bool IsUnchanged(Storage& storage) {
  if constexpr (requires { storage.has_materializer(); }) {
    // The host writes mapped memory unseen, and copy-on-write has a materializer of its own.
    const c10::DataPtr& data = storage.data_ptr();
    if (IsMapped(data) || c10::impl::cow::is_cow_data_ptr(data)) return false;
    if (storage.has_materializer()) return true;
    storage.set_materializer([](c10::StorageImpl*) {});
  }
  return false;
}

}  // namespace

Step WatchWeights(std::vector<Slot> weights) {
  return [=](Frame& frame) {
    const std::lock_guard lock(mutex);
    for (const Slot slot : weights) {
      if (!IsUnchanged(*frame.ReadTensor(slot).storage().unsafeGetStorageImpl())) ++epoch;
    }
    frame.weights_epoch = epoch;
  };
}

}  // namespace opwright::runtime::compiled
