#include "targets/cuda/faults.h"

#include <stdexcept>

#include "targets/cuda/driver.h"

namespace opwright::cuda {

Faults::Faults() {
  void* address;
  Check(TheDriver().cuMemHostRegister_v2(page_, sizeof(Page), kMappedOnEveryDevice),
        "opening a GPU");
  Check(TheDriver().cuMemHostGetDevicePointer_v2(&address, page_, 0), "opening a GPU");
  on_device_ = static_cast<Word*>(address);
}

void Faults::Raise(int stream) {
  Word& word = page_->words[stream];
  if (word.load() == nullptr) return;
  // It starts with PyTorch's word for it.
  if (const char* kernel = word.exchange(nullptr)) {
    throw std::runtime_error(std::string("ZeroDivisionError in the kernel ") + kernel);
  }
}

}  // namespace opwright::cuda
