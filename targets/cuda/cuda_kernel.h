// What a kernel is on the CUDA target.
#pragma once

#include <atomic>

#include "metadef/target.h"
#include "targets/cuda/driver.h"

namespace opwright::cuda {

// Every block has this many threads, as THREADS in machine.py says too.
inline constexpr int kThreads = 256;
inline constexpr int kVectorBytes = 16;
// What a block may have without asking for more.
inline constexpr int kSharedBytes = 48 << 10;
// What 4 KB of parameters leave for an entry's structure, in 64-bit words.
inline constexpr int kMaxWords = 510;

// Whether its first element starts a vector of `lanes`.
inline bool IsAligned(const metadef::Operand& operand, int lanes) {
  return (reinterpret_cast<intptr_t>(operand.address) & (lanes * SizeOf(operand.dtype) - 1)) == 0;
}

// Where a launch goes. The device's context is current.
struct Queue {
  int device;
  StreamHandle stream;
  const metadef::Platform& platform;
  void* fault_address;  // See faults.h.
};

// One PTX entry. The driver compiles it for a card when it first runs there.
class Entry {
 public:
  constexpr Entry() = default;
  constexpr Entry(const char* name, const char* ptx) : name_(name), ptx_(ptx) {}

  // The entry takes one structure by value, which is copied from `parameters`, and then where to
  // report a fault and the name to leave there.
  void Launch(Queue queue, int64_t blocks, int shared_bytes, const void* parameters) const;

 private:
  FunctionHandle Load(int device) const;

  const char* name_ = nullptr;
  const char* ptx_ = nullptr;
  mutable std::atomic<FunctionHandle> functions_[metadef::kMaxDevices] = {};
};

// What metadef::Kernel::handle points to.
struct CudaKernel {
  void (*launch)(Queue queue, const metadef::KernelCall& call);
};

}  // namespace opwright::cuda
