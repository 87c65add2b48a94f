// The part of the CUDA driver API that we use, opened at run time so that building needs no CUDA.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace opwright::cuda {

using Result = int;
using ContextHandle = struct CUctx_st*;
using EventHandle = struct CUevent_st*;
using FunctionHandle = struct CUfunc_st*;
using ModuleHandle = struct CUmod_st*;
using StreamHandle = struct CUstream_st*;

inline constexpr Result kSuccess = 0;
inline constexpr Result kOutOfMemory = 2;
inline constexpr Result kNotReady = 600;
inline constexpr Result kAlreadyRegistered = 712;

// For cuMemHostRegister.
inline constexpr unsigned kMappedOnEveryDevice = 0x01 | 0x02;

// Each function's symbol and parameters. A device address is passed as a pointer.
#define OPWRIGHT_CUDA_FUNCTIONS(_)                                                              \
  _(cuInit, unsigned)                                                                           \
  _(cuGetErrorName, Result, const char**)                                                       \
  _(cuGetErrorString, Result, const char**)                                                     \
  _(cuDeviceGetCount, int*)                                                                     \
  _(cuDeviceGet, int*, int)                                                                     \
  _(cuDeviceGetAttribute, int*, int, int)                                                       \
  _(cuDevicePrimaryCtxRetain, ContextHandle*, int)                                              \
  _(cuCtxGetCurrent, ContextHandle*)                                                            \
  _(cuCtxSetCurrent, ContextHandle)                                                             \
  _(cuCtxSynchronize, void)                                                                     \
  _(cuMemAlloc_v2, void**, size_t)                                                              \
  _(cuMemFree_v2, void*)                                                                        \
  _(cuMemGetInfo_v2, size_t*, size_t*)                                                          \
  _(cuMemHostRegister_v2, void*, size_t, unsigned)                                              \
  _(cuMemHostUnregister, void*)                                                                 \
  _(cuMemHostGetDevicePointer_v2, void**, void*, unsigned)                                      \
  _(cuMemcpyAsync, void*, const void*, size_t, StreamHandle)                                    \
  _(cuStreamCreate, StreamHandle*, unsigned)                                                    \
  _(cuStreamQuery, StreamHandle)                                                                \
  _(cuStreamWaitEvent, StreamHandle, EventHandle, unsigned)                                     \
  _(cuEventCreate, EventHandle*, unsigned)                                                      \
  _(cuEventDestroy_v2, EventHandle)                                                             \
  _(cuEventRecord, EventHandle, StreamHandle)                                                   \
  _(cuEventQuery, EventHandle)                                                                  \
  _(cuEventSynchronize, EventHandle)                                                            \
  _(cuEventElapsedTime, float*, EventHandle, EventHandle)                                       \
  _(cuModuleLoadData, ModuleHandle*, const void*)                                               \
  _(cuModuleGetFunction, FunctionHandle*, ModuleHandle, const char*)                            \
  _(cuLaunchKernel, FunctionHandle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, StreamHandle, void**, void**)

struct Driver {
#define OPWRIGHT_DECLARE(name, ...) Result (*name)(__VA_ARGS__) = nullptr;
  OPWRIGHT_CUDA_FUNCTIONS(OPWRIGHT_DECLARE)
#undef OPWRIGHT_DECLARE

  int opened_by = 0;  // A process id.
  int device_count = 0;
  std::string problem;  // Why there is no device.
};

// Opens the driver on first use.
const Driver& TheDriver();

// Kernels fail after their launch has returned, so an error also names the latest one.
void NoteLaunch(const char* kernel);
[[noreturn]] void ThrowError(Result result, const char* doing);

inline void Check(Result result, const char* doing) {
  if (result != kSuccess) ThrowError(result, doing);
}

}  // namespace opwright::cuda
