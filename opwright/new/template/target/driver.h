// The chip's driver. Every call is finished when it returns.
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { DRIVER_MAX_OPERANDS = 16 };

// Device code, which runs once for each block. Its operands are the inputs, then the outputs.
typedef void DriverKernel(void* const* operands, const void* tiling, void* workspace,
                          int64_t block);

size_t driver_total_bytes(void);
size_t driver_free_bytes(void);

// The host faults if it follows a device address. Null means that memory is short.
void* driver_allocate(size_t bytes);
void driver_free(void* address, size_t bytes);

// The device address of host memory.
void* driver_map(void* host);

// Either side may be on the host or on the device.
void driver_copy(void* to, const void* from, size_t bytes);

void driver_launch(DriverKernel* kernel, void* const operands[DRIVER_MAX_OPERANDS],
                   const void* tiling, void* workspace, int64_t blocks);

#ifdef __cplusplus
}
#endif
