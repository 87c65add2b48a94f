#include "targets/cuda/driver.h"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <stdexcept>

namespace opwright::cuda {
namespace {

std::atomic<const char*> latest_kernel = nullptr;

std::string Describe(const Driver& driver, Result result) {
  const char* name = "an unknown CUDA error";
  const char* text = "";
  if (driver.cuGetErrorName(result, &name) != kSuccess)
    return "CUDA error " + std::to_string(result);
  driver.cuGetErrorString(result, &text);
  return std::string(name) + " (" + text + ")";
}

// Returns the problem, if any.
std::string Open(Driver& driver) {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return std::string("NVIDIA's driver is not installed: ") + dlerror();
#define OPWRIGHT_LOAD(name, ...)                                                \
  driver.name = reinterpret_cast<decltype(driver.name)>(dlsym(library, #name)); \
  if (driver.name == nullptr) return "NVIDIA's driver is too old: it lacks " #name;
  OPWRIGHT_CUDA_FUNCTIONS(OPWRIGHT_LOAD)
#undef OPWRIGHT_LOAD
  Result result = driver.cuInit(0);
  if (result == kSuccess) result = driver.cuDeviceGetCount(&driver.device_count);
  return result == kSuccess ? "" : "NVIDIA's driver did not start: " + Describe(driver, result);
}

}  // namespace

const Driver& TheDriver() {
  static const Driver& driver = *[] {
    auto* opened = new Driver;
    opened->opened_by = getpid();
    opened->problem = Open(*opened);
    return opened;
  }();
  return driver;
}

void NoteLaunch(const char* kernel) { latest_kernel.store(kernel, std::memory_order_relaxed); }

void ThrowError(Result result, const char* doing) {
  std::string message = Describe(TheDriver(), result) + " while " + doing;
  if (getpid() != TheDriver().opened_by) message += "; a GPU cannot be used after a fork";
  if (const char* kernel = latest_kernel) message.append("; the latest kernel was ").append(kernel);
  throw std::runtime_error(message);
}

}  // namespace opwright::cuda
