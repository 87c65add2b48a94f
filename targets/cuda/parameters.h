#pragma once

#include <cstring>
#include <stdexcept>

#include "targets/cuda/cuda_kernel.h"

namespace opwright::cuda {

// An emitted entry's parameters, written in the order in which it reads them.
class Parameters {
 public:
  // The caller fills in the first `reserved` words.
  explicit Parameters(int reserved = 0) : size_(reserved) {}

  void Add(int64_t word) {
    // It takes over 20 dimensions that do not merge, and nearly the most operands.
    if (size_ == kMaxWords) throw std::length_error("too many dimensions for a CUDA kernel");
    words_[size_++] = word;
  }

  // Its address, and its bits if it is a number.
  void AddOperand(const metadef::Operand& operand) {
    int64_t number = 0;
    if (operand.address == nullptr) std::memcpy(&number, operand.number, SizeOf(operand.dtype));
    Add(reinterpret_cast<intptr_t>(operand.address));
    Add(number);
  }

  // In bytes, for steps of `lanes` elements.
  void AddStrides(std::span<const metadef::Operand> operands, const int64_t* strides,
                  int lanes = 1) {
    for (const metadef::Operand& operand : operands)
      Add(*strides++ * lanes * SizeOf(operand.dtype));
  }

  int64_t* data() { return words_; }

 private:
  int size_;
  int64_t words_[kMaxWords];
};

}  // namespace opwright::cuda
