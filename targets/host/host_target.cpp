// The CPU as a device.
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstring>

#include "metadef/synchronous_target.h"
#include "targets/host/host_kernel.h"
#include "targets/host/isa.h"

namespace opwright::host {
namespace {

using namespace metadef;

// They share the machine; the second is there so that programs for several devices can run.
constexpr int kDeviceCount = 2;
constexpr size_t kHugePage = 2 << 20;
// Waking a spinning thread and waiting for it takes about as long as moving this much.
constexpr int64_t kMinBlockBytes = 192 << 10;

class HostTarget final : public SynchronousTarget {
 public:
  explicit HostTarget(HostThreads threads) : threads_(threads) {}

  int DeviceCount() override { return kDeviceCount; }
  bool IsHost() const override { return true; }

  Platform GetPlatform(int) override {
    return {.architecture = kIsaNames[isa_],
            .core_count = threads_.count(),
            .threads_per_core = 1,
            .vector_bytes = VectorBytes(isa_),
            .local_memory_bytes = kLocalMemoryBytes,
            .min_block_bytes = kMinBlockBytes};
  }

  // On huge pages: far fewer faults at first touch, and TLB misses in strided access.
  void* Allocate(int device, size_t bytes) override {
    // The kernel would promise more than there is, and kill the process on use.
    if (bytes > GetMemoryInfo(device).free_bytes) return nullptr;
    void* mapping = mmap(nullptr, bytes + kHugePage, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) return nullptr;
    const size_t lead = -reinterpret_cast<uintptr_t>(mapping) % kHugePage;
    std::byte* address = static_cast<std::byte*>(mapping) + lead;
    if (lead > 0) munmap(mapping, lead);
    munmap(address + bytes, kHugePage - lead);
    madvise(address, bytes, MADV_HUGEPAGE);
    allocated_bytes_ += bytes;
    return address;
  }

  void Free(int, void* address, size_t bytes) override {
    munmap(address, bytes);
    allocated_bytes_ -= bytes;
  }

  MemoryInfo GetMemoryInfo(int) override {
    return {total_bytes_ - std::min<size_t>(total_bytes_, allocated_bytes_), total_bytes_};
  }

  void* MapHost(int, void* host, size_t) override { return host; }
  void UnmapHost(int, void*, size_t) override {}

  void Copy(Stream, void* to, const void* from, size_t bytes, CopyKind) override {
    std::memmove(to, from, bytes);
  }

  void Launch(Stream, const KernelCall& call) override {
    struct Phase {
      const HostKernel& kernel;
      const KernelCall& call;
      int64_t first_block;
    } phase = {*static_cast<const HostKernel*>(call.kernel->handle), call, 0};
    const auto run_block = [](const void* context, int64_t block) {
      const auto& [kernel, call, first_block] = *static_cast<const Phase*>(context);
      kernel.run_block(call, first_block + block);
    };
    const int64_t blocks = call.tiling->block_count, end = blocks * phase.kernel.PhaseCount(call);
    for (; phase.first_block < end; phase.first_block += blocks) {
      blocks == 1 ? run_block(&phase, 0) : threads_.run(blocks, run_block, &phase);
    }
  }

 private:
  const HostThreads threads_;
  const Isa isa_ = ActiveIsa();
  const size_t total_bytes_ = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  std::atomic<size_t> allocated_bytes_ = 0;
};

}  // namespace
}  // namespace opwright::host

std::unique_ptr<opwright::metadef::Target> opwright::metadef::CreateTarget(HostThreads threads) {
  return std::make_unique<host::HostTarget>(threads);
}
