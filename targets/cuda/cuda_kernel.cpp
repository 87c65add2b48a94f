#include "targets/cuda/cuda_kernel.h"

#include <limits>
#include <mutex>
#include <stdexcept>

namespace opwright::cuda {

void Entry::Launch(Queue queue, int64_t blocks, int shared_bytes, const void* parameters) const {
  if (blocks > std::numeric_limits<int32_t>::max()) {
    throw std::length_error(std::string(name_) + " needs more blocks than a launch can have");
  }
  NoteLaunch(name_);
  FunctionHandle function = functions_[queue.device].load(std::memory_order_acquire);
  if (function == nullptr) function = Load(queue.device);
  const char* name = name_;
  void* arguments[] = {const_cast<void*>(parameters), &queue.fault_address, &name};
  Check(TheDriver().cuLaunchKernel(function, blocks, 1, 1, kThreads, 1, 1, shared_bytes,
                                   queue.stream, arguments, nullptr),
        "launching");
}

FunctionHandle Entry::Load(int device) const {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  FunctionHandle function = functions_[device];
  if (function != nullptr) return function;
  ModuleHandle module;
  Check(TheDriver().cuModuleLoadData(&module, ptx_), "compiling");
  Check(TheDriver().cuModuleGetFunction(&function, module, name_), "loading");
  return functions_[device] = function;
}

}  // namespace opwright::cuda
