// All that Opwright asks of the chip. With streams, derive from metadef::Target instead.
#include "metadef/synchronous_target.h"
#include "target/driver.h"

using namespace opwright::metadef;

namespace {

static_assert(DRIVER_MAX_OPERANDS >= kMaxOperands);

class Chip final : public SynchronousTarget {
 public:
  int DeviceCount() override { return 1; }
  bool IsHost() const override { return false; }

  Platform GetPlatform(int) override {
    return {.architecture = "mychip",
            .core_count = 8,
            .threads_per_core = 1,
            .vector_bytes = 32,
            .local_memory_bytes = 128 << 10,
            .min_block_bytes = 16 << 10};
  }

  void* Allocate(int, size_t bytes) override { return driver_allocate(bytes); }
  void Free(int, void* address, size_t bytes) override { driver_free(address, bytes); }
  MemoryInfo GetMemoryInfo(int) override { return {driver_free_bytes(), driver_total_bytes()}; }

  void* MapHost(int, void* host, size_t) override { return driver_map(host); }
  void UnmapHost(int, void*, size_t) override {}

  void Copy(Stream, void* to, const void* from, size_t bytes, CopyKind) override {
    driver_copy(to, from, bytes);
  }

  void Launch(Stream, const KernelCall& call) override {
    void* operands[DRIVER_MAX_OPERANDS] = {};
    for (size_t i = 0; i < call.operands.size(); ++i) {
      // A number from Python comes by value.
      const Operand& operand = call.operands[i];
      operands[i] =
          operand.address ? operand.address : driver_map(const_cast<std::byte*>(operand.number));
    }
    driver_launch(reinterpret_cast<DriverKernel*>(const_cast<void*>(call.kernel->handle)), operands,
                  call.tiling->data().data(), call.workspace, call.tiling->block_count);
  }
};

}  // namespace

std::unique_ptr<Target> opwright::metadef::CreateTarget(HostThreads) {
  return std::make_unique<Chip>();
}
