// The driver, played by the CPU until there is a chip.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "target/driver.h"

// No valid pointer has this bit, so code that mistakes device memory for the host's crashes here,
// as it would on the chip.
static const uintptr_t kDeviceBit = (uintptr_t)1 << 62;

static _Atomic size_t allocated_bytes;

static void* reveal(const void* address) { return (void*)((uintptr_t)address & ~kDeviceBit); }

size_t driver_total_bytes(void) { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

size_t driver_free_bytes(void) {
  const size_t total = driver_total_bytes(), allocated = allocated_bytes;
  return allocated < total ? total - allocated : 0;
}

void* driver_allocate(size_t bytes) {
  void* memory;
  if (bytes > driver_free_bytes() || posix_memalign(&memory, 256, bytes) != 0) return NULL;
  allocated_bytes += bytes;
  return driver_map(memory);
}

void driver_free(void* address, size_t bytes) {
  free(reveal(address));
  allocated_bytes -= bytes;
}

void* driver_map(void* host) { return (void*)((uintptr_t)host | kDeviceBit); }

void driver_copy(void* to, const void* from, size_t bytes) {
  memmove(reveal(to), reveal(from), bytes);
}

void driver_launch(DriverKernel* kernel, void* const operands[DRIVER_MAX_OPERANDS],
                   const void* tiling, void* workspace, int64_t blocks) {
  void* revealed[DRIVER_MAX_OPERANDS];
  for (int i = 0; i < DRIVER_MAX_OPERANDS; ++i) revealed[i] = reveal(operands[i]);
  for (int64_t block = 0; block < blocks; ++block) {
    kernel(revealed, tiling, reveal(workspace), block);
  }
}
