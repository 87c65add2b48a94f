#include "runtime/device.h"

#include <ATen/Parallel.h>
#include <omp.h>
#include <pthread.h>

#include <list>
#include <mutex>

#include "runtime/fork.h"

namespace opwright::runtime {
namespace {

struct ThreadState {
  c10::DeviceIndex device = 0;
  int8_t streams[metadef::kMaxDevices] = {};
};
constinit thread_local ThreadState thread_state;

void RunOnThreads(int64_t tasks, void (*task)(const void*, int64_t), const void* context) {
  at::parallel_for(0, tasks, 1, [=](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) task(context, index);
  });
}

metadef::Target* MakeTarget() {
  // A child would wait forever for OpenMP threads that it has not inherited. With the team let go
  // before the fork, parent and child each start a new one when they need it.
  pthread_atfork([] { omp_pause_resource_all(omp_pause_hard); }, nullptr, nullptr);
  return metadef::CreateTarget({at::get_num_threads, RunOnThreads}).release();
}

struct Held {
  std::unique_ptr<metadef::Event> until;
  c10::Storage storage;
};

// Takes over `added`, and drops what is no longer needed.
void UpdateHeld(std::list<Held> added) {
  static std::mutex& mutex = HoldAcrossFork(*new std::mutex);
  static auto& held = *new std::list<Held>;
  std::list<Held> finished;  // Destroyed after the lock: a deleter may come back here.
  const std::lock_guard lock(mutex);
  while (!held.empty() && held.front().until->IsDone()) {
    finished.splice(finished.end(), held, held.begin());
  }
  held.splice(held.end(), added);
}

}  // namespace

// Never destroyed: tensors outlive static destructors.
metadef::Target& TheTarget() {
  static metadef::Target& target = *MakeTarget();
  return target;
}

c10::DeviceIndex IndexOf(c10::Device device) {
  TORCH_CHECK(device.type() == kDeviceType, "expected a ", kDeviceType, " device, but got ",
              device);
  const c10::DeviceIndex index = device.has_index() ? device.index() : thread_state.device;
  const int count = TheTarget().DeviceCount();
  TORCH_CHECK(count > 0, kDeviceType, " is not available: ", TheTarget().WhyNoDevice());
  TORCH_CHECK(index >= 0 && index < count, "there is no device ", kDeviceType, ":", int{index},
              ": the device count is ", count);
  return index;
}

c10::DeviceIndex CurrentDevice() { return thread_state.device; }
void SetCurrentDevice(c10::DeviceIndex index) { thread_state.device = index; }

metadef::Stream CurrentStream(c10::DeviceIndex index) {
  return {index, thread_state.streams[index]};
}
void SetCurrentStream(metadef::Stream stream) {
  thread_state.streams[stream.device] = static_cast<int8_t>(stream.id);
}

void Synchronize(metadef::Stream stream) {
  if (TheTarget().IsHost()) return;
  TheTarget().Record(stream)->Synchronize();
  UpdateHeld({});
}

void SynchronizeDevice(c10::DeviceIndex index) {
  if (TheTarget().IsHost()) return;
  TheTarget().Synchronize(index);
  UpdateHeld({});
}

void KeepAlive(metadef::Stream stream, c10::Storage storage) {
  if (TheTarget().IsHost()) return;
  std::list<Held> added;
  added.push_back({TheTarget().Record(stream), std::move(storage)});
  UpdateHeld(std::move(added));
}

}  // namespace opwright::runtime
