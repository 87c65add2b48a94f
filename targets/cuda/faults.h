#pragma once

#include <atomic>

#include "metadef/target.h"

namespace opwright::cuda {

// Where a card's kernels report that they have divided an integer by zero: one word for each
// stream, in host memory, so that looking costs nothing. A kernel leaves its name there.
class Faults {
 public:
  // The card's context must be current.
  Faults();

  void* DeviceAddressFor(int stream) const { return on_device_ + stream; }
  // Throws, once, for a fault on a stream that the caller has waited for.
  void Raise(int stream);

 private:
  using Word = std::atomic<const char*>;
  // Whole, since the driver pins by the page and refuses one that is pinned already.
  struct alignas(4096) Page {
    Word words[metadef::kStreamsPerDevice];
  };

  Page* const page_ = new Page{};  // A card is never closed.
  Word* on_device_;
};

}  // namespace opwright::cuda
