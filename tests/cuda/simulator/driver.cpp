// A libcuda that interprets PTX on the CPU. It checks what the kernels compute and how the target
// uses the driver. It says nothing of speed, of streams that overlap, or of NVIDIA's compiler.
#include "targets/cuda/driver.h"

#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "tests/cuda/simulator/grid.h"

using namespace opwright::cuda;
using namespace simulator;

namespace {

constexpr Result kInvalidValue = 1;
constexpr Result kNotInitialized = 3;
constexpr Result kInvalidPtx = 218;
constexpr Result kLaunchFailed = 719;

constexpr size_t kSharedBytes = 48 << 10;
constexpr size_t kParameterBytes = 4 << 10;
constexpr size_t kAlignment = 256;

pid_t started_by = 0;
int loaded_modules = 0;
thread_local ContextHandle current;
std::mutex mutex;
DeviceMemory& memory = *new DeviceMemory;

template <class Value>
Result Answer(Value* place, Value value) {
  *place = value;
  return kSuccess;
}

// A handle that means nothing, and equals no other.
template <class Handle>
Result Hand(Handle* handle) {
  static std::atomic<uintptr_t> count = 0;
  return Answer(handle, reinterpret_cast<Handle>(++count));
}

template <class Work>
Result Attempt(Result failure, const Work& work) {
  if (current == nullptr) return kInvalidValue;
  const std::lock_guard lock(mutex);
  try {
    return work();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "simulated card: %s\n", error.what());
    return failure;
  }
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// For the simulated cuBLAS, and for tests.
bool simulated_card_reaches(uintptr_t address, size_t bytes) {
  const std::lock_guard lock(mutex);
  return memory.RangeFrom(address).Holds(address, bytes);
}
int simulated_module_count() { return loaded_modules; }

Result cuInit() {
  if (started_by == 0) started_by = getpid();
  return kSuccess;
}

// As on a card, a child cannot use the driver that its parent has started.
Result cuDevicePrimaryCtxRetain(ContextHandle* context) {
  return getpid() == started_by ? Hand(context) : kNotInitialized;
}

Result cuModuleLoadData(Program** module, const char* ptx) {
  return Attempt(kInvalidPtx, [&] {
    ++loaded_modules;
    *module = new Program(Parse(ptx));
    return (*module)->parameter_bytes <= kParameterBytes ? kSuccess : kInvalidPtx;
  });
}

Result cuModuleGetFunction(Program** function, Program* module, const char* name) {
  return module->name == name ? Answer(function, module) : kInvalidValue;
}

Result cuLaunchKernel(const Program* function, unsigned blocks, unsigned, unsigned,
                      unsigned threads, unsigned, unsigned, unsigned shared_bytes, StreamHandle,
                      void** arguments, void**) {
  if (blocks == 0 || shared_bytes > kSharedBytes) return kInvalidValue;
  return Attempt(kLaunchFailed, [&] {
    Run(*function, {blocks, threads, shared_bytes}, arguments, memory);
    return kSuccess;
  });
}

Result cuMemAlloc_v2(void** address, size_t bytes) {
  return Attempt(kInvalidValue, [&] {
    *address = std::aligned_alloc(kAlignment, bytes);
    return *address != nullptr && memory.Add(*address, bytes) ? kSuccess : kOutOfMemory;
  });
}

Result cuMemFree_v2(void* address) {
  return Attempt(kInvalidValue, [&] {
    return memory.Remove(address) ? (std::free(address), kSuccess) : kInvalidValue;
  });
}

Result cuMemHostRegister_v2(void* host, size_t bytes, unsigned) {
  return Attempt(kInvalidValue, [&] { return memory.Add(host, bytes) ? kSuccess : kInvalidValue; });
}

// The target cannot report a failure here.
Result cuMemHostUnregister(void* host) {
  const std::lock_guard lock(mutex);
  if (!memory.Remove(host)) std::abort();
  return kSuccess;
}

// Few multiprocessors, so that small tensors are tiled as large ones are on a card.
Result cuDeviceGetAttribute(int* value, int attribute, int) {
  const char* asked = std::getenv("SIMULATED_MULTIPROCESSORS");
  const int multiprocessors = asked == nullptr ? 3 : std::atoi(asked);
  return Answer(value, std::map<int, int>{{16, multiprocessors}, {75, 9}, {76, 0}}.at(attribute));
}

Result cuMemcpyAsync(void* to, void* from, size_t bytes) {
  return std::memmove(to, from, bytes), kSuccess;
}
Result cuMemGetInfo_v2(size_t* free, size_t* total) {
  return Answer(free, *total = size_t{1} << 34);
}
Result cuMemHostGetDevicePointer_v2(void** address, void* host) { return Answer(address, host); }
Result cuGetErrorName(Result, const char** name) { return Answer<const char*>(name, "CUDA_ERROR"); }
Result cuGetErrorString(Result, const char** text) {
  return Answer<const char*>(text, "simulated");
}
Result cuDeviceGetCount(int* count) { return Answer(count, 1); }
Result cuDeviceGet(int* device, int index) { return Answer(device, index); }
Result cuCtxGetCurrent(ContextHandle* context) { return Answer(context, current); }
Result cuCtxSetCurrent(ContextHandle context) { return Answer(&current, context); }
Result cuEventElapsedTime(float* milliseconds) { return Answer(milliseconds, 0.0f); }
Result cuStreamCreate(StreamHandle* stream) { return Hand(stream); }
Result cuEventCreate(EventHandle* event) { return Hand(event); }

// Each call has finished when it returns, which leaves these nothing to do.
Result cuCtxSynchronize() { return kSuccess; }
Result cuStreamQuery() { return kSuccess; }
Result cuStreamWaitEvent() { return kSuccess; }
Result cuEventDestroy_v2() { return kSuccess; }
Result cuEventRecord() { return kSuccess; }
Result cuEventQuery() { return kSuccess; }
Result cuEventSynchronize() { return kSuccess; }

}  // extern "C"
#pragma GCC visibility pop
