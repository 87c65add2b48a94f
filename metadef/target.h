// All that the runtime asks of a chip. A failure is a std::exception, which reaches Python.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "metadef/kernel.h"
#include "metadef/platform.h"

namespace opwright::metadef {

inline constexpr int kMaxDevices = 16;
inline constexpr int kStreamsPerDevice = 32;

// Work on one stream runs in order. Stream 0 is the default; a target makes the others on first
// use.
struct Stream {
  int device;
  int id;

  bool operator==(const Stream&) const = default;
};

// A point in a stream's work.
class Event {
 public:
  virtual ~Event() = default;
  virtual bool IsDone() const = 0;
  // Blocks the host until it is done.
  virtual void Synchronize() const = 0;
  // Holds back later work on `stream` until it is done.
  virtual void Block(Stream stream) const = 0;
  // Both events are done.
  virtual double MillisecondsSince(const Event& start) const = 0;
};

enum class CopyKind { kHostToDevice, kDeviceToHost, kDeviceToDevice };

struct MemoryInfo {
  size_t free_bytes;
  size_t total_bytes;
};

// Any thread may call any method.
class Target {
 public:
  virtual ~Target() = default;

  virtual int DeviceCount() = 0;
  // For the error on first use, where the count is zero.
  virtual std::string WhyNoDevice() { return "none was found"; }
  virtual Platform GetPlatform(int device) = 0;
  // True where device memory is plain host memory and every call is finished when it returns.
  // The runtime then shares memory with CPU tensors and waits for nothing.
  virtual bool IsHost() const = 0;

  // Aligned to at least 256 bytes; null when memory is short. The runtime caches, so this may be
  // slow.
  virtual void* Allocate(int device, size_t bytes) = 0;
  // Work that uses the memory may still be queued.
  virtual void Free(int device, void* address, size_t bytes) = 0;
  virtual MemoryInfo GetMemoryInfo(int device) = 0;

  // Pins host memory and returns the address at which kernels reach it. Ranges may overlap.
  virtual void* MapHost(int device, void* host, size_t bytes) = 0;
  virtual void UnmapHost(int device, void* host, size_t bytes) = 0;

  // Both queue work. The runtime keeps host memory alive until the copy is done.
  virtual void Copy(Stream stream, void* to, const void* from, size_t bytes, CopyKind kind) = 0;
  virtual void Launch(Stream stream, const KernelCall& call) = 0;

  virtual std::unique_ptr<Event> Record(Stream stream) = 0;
  virtual bool IsIdle(Stream stream) = 0;
  virtual void Synchronize(int device) = 0;
};

// The framework's threads, lent to a target that computes on the host.
struct HostThreads {
  int (*count)();
  // Calls task(context, i) for each i below `tasks`, and returns when all have finished.
  void (*run)(int64_t tasks, void (*task)(const void* context, int64_t i), const void* context);
};

// Defined by the one target that a backend links. It must start no thread and open no device.
[[gnu::visibility("hidden")]] std::unique_ptr<Target> CreateTarget(HostThreads threads);

}  // namespace opwright::metadef
