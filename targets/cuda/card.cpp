#include "targets/cuda/card.h"

#include "targets/cuda/cuda_kernel.h"

namespace opwright::cuda {
namespace {

enum Attribute { kMultiprocessorCount = 16, kCapabilityMajor = 75, kCapabilityMinor = 76 };
constexpr unsigned kNonBlockingStream = 1;

}  // namespace

Card& Card::At(int index) {
  static std::atomic<Card*> cards[metadef::kMaxDevices];
  if (Card* card = cards[index].load(std::memory_order_acquire)) return *card;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (cards[index] == nullptr) cards[index] = new Card(index);
  return *cards[index];
}

Card::Card(int index) {
  const Driver& driver = TheDriver();
  if (index >= driver.device_count) throw std::runtime_error("no such GPU: " + driver.problem);
  int device;
  Check(driver.cuDeviceGet(&device, index), "opening a GPU");
  Check(driver.cuDevicePrimaryCtxRetain(&context_, device), "opening a GPU");
  const auto read = [&](Attribute attribute) {
    int value;
    Check(driver.cuDeviceGetAttribute(&value, attribute, device), "reading a GPU's figures");
    return value;
  };
  architecture_ = "sm_" + std::to_string(10 * read(kCapabilityMajor) + read(kCapabilityMinor));
  platform_ = {.architecture = architecture_,
               .core_count = read(kMultiprocessorCount),
               .threads_per_core = kThreads,
               .vector_bytes = kVectorBytes,
               .local_memory_bytes = kSharedBytes,
               .min_block_bytes = kThreads * kVectorBytes};
  const Current current(*this);
  faults_.emplace();
}

StreamHandle Card::StreamFor(int id) {
  std::call_once(stream_made_[id], [&] {
    Check(TheDriver().cuStreamCreate(&streams_[id], kNonBlockingStream), "creating a stream");
  });
  return streams_[id];
}

Card::Current::Current(const Card& card) {
  ContextHandle current;
  Check(TheDriver().cuCtxGetCurrent(&current), "choosing a GPU");
  if (current == card.context_) return;
  Check(TheDriver().cuCtxSetCurrent(card.context_), "choosing a GPU");
  restored_ = current;
}

Card::Current::~Current() {
  if (restored_ != nullptr) TheDriver().cuCtxSetCurrent(restored_);
}

}  // namespace opwright::cuda
