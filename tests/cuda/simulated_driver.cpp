// A libcuda that runs the target's entries on the CPU, one thread after another. It checks their
// indexing and the target's use of the driver. It says nothing of PTX, races or speed.
#include <dlfcn.h>

#include <csetjmp>
#include <cstdlib>
#include <cstring>
#include <map>

#include "targets/cuda/driver.h"

using namespace opwright::cuda;

namespace {

constexpr Result kInvalidValue = 1;
constexpr size_t kSharedBytes = 48 << 10;

int thread, block;
// Set while each thread runs only as far as its barrier.
std::jmp_buf* at_barrier;
std::map<char*, size_t> registered;
ContextHandle current;

template <class Handle>
Result Hand(Handle* handle) {
  *handle = reinterpret_cast<Handle>(&thread);
  return kSuccess;
}

template <class Value>
Result Answer(Value* place, Value value) {
  *place = value;
  return kSuccess;
}

void RunToBarrier(void (*entry)(void*), void* parameters) {
  std::jmp_buf barrier;
  at_barrier = &barrier;
  if (setjmp(barrier) == 0) entry(parameters);
  at_barrier = nullptr;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

alignas(16) char tiles[kSharedBytes];

int ThreadIndex() asm("simulated.read.ptx.sreg.tid.x");
int BlockIndex() asm("simulated.read.ptx.sreg.ctaid.x");
void Barrier() asm("simulated.barrier0");
int ThreadIndex() { return thread; }
int BlockIndex() { return block; }
void Barrier() {
  if (at_barrier != nullptr) std::longjmp(*at_barrier, 1);
}

Result cuLaunchKernel(FunctionHandle function, unsigned blocks, unsigned, unsigned,
                      unsigned threads, unsigned, unsigned, unsigned shared_bytes, StreamHandle,
                      void** arguments, void**) {
  if (current == nullptr || blocks == 0 || shared_bytes > kSharedBytes) return kInvalidValue;
  const auto entry = reinterpret_cast<void (*)(void*)>(function);
  for (block = 0; block < static_cast<int>(blocks); ++block) {
    std::memset(tiles, 0xAB, shared_bytes);
    // What comes before the barrier only fills shared memory, so it may run twice.
    for (thread = 0; shared_bytes > 0 && thread < static_cast<int>(threads); ++thread) {
      RunToBarrier(entry, arguments[0]);
    }
    for (thread = 0; thread < static_cast<int>(threads); ++thread) entry(arguments[0]);
  }
  return kSuccess;
}

Result cuModuleGetFunction(FunctionHandle* function, ModuleHandle, const char* name) {
  *function = static_cast<FunctionHandle>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), name));
  return *function == nullptr ? kInvalidValue : kSuccess;
}

Result cuMemHostRegister_v2(char* host, size_t bytes, unsigned) {
  for (const auto& [begin, size] : registered) {
    if (host < begin + size && begin < host + bytes) return kInvalidValue;
  }
  registered[host] = bytes;
  return kSuccess;
}

Result cuMemHostUnregister(char* host) {
  if (registered.erase(host) == 0) std::abort();
  return kSuccess;
}

Result cuDeviceGetAttribute(int* value, int attribute, int) {
  return Answer(value, std::map<int, int>{{16, 3}, {75, 9}, {76, 0}}.at(attribute));
}

Result cuMemAlloc_v2(void** address, size_t bytes) {
  *address = std::aligned_alloc(256, bytes);
  return *address == nullptr ? kOutOfMemory : kSuccess;
}

Result cuMemFree_v2(void* address) { return std::free(address), kSuccess; }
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
Result cuDevicePrimaryCtxRetain(ContextHandle* context) { return Hand(context); }
Result cuStreamCreate(StreamHandle* stream) { return Hand(stream); }
Result cuEventCreate(EventHandle* event) { return Hand(event); }
Result cuModuleLoadData(ModuleHandle* module) { return Hand(module); }

// Each call has finished when it returns, which leaves these nothing to do.
Result cuInit() { return kSuccess; }
Result cuCtxSynchronize() { return kSuccess; }
Result cuStreamQuery() { return kSuccess; }
Result cuStreamWaitEvent() { return kSuccess; }
Result cuEventDestroy_v2() { return kSuccess; }
Result cuEventRecord() { return kSuccess; }
Result cuEventQuery() { return kSuccess; }
Result cuEventSynchronize() { return kSuccess; }

}  // extern "C"
#pragma GCC visibility pop
