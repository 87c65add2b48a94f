// Device code: one block's share of out = a * b.
#include "ops/vector_mul/op_host/tiling_data.h"
#include "target/driver.h"

static int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

void vector_mul_float32(void* const* operands, const void* tiling, void* workspace, int64_t block) {
  (void)workspace;
  const struct VectorMulTiling* data = tiling;
  const int64_t columns = data->loops[0].extent;
  const int64_t end = smaller((block + 1) * data->elements_per_block, data->elements);

  for (int64_t next = block * data->elements_per_block; next < end;) {
    const float *a = operands[0], *b = operands[1];
    float* out = operands[2];
    for (int64_t i = 0, rest = next; i < data->depth; rest /= data->loops[i++].extent) {
      const int64_t position = rest % data->loops[i].extent;
      a += position * data->loops[i].a_stride;
      b += position * data->loops[i].b_stride;
      out += position * data->loops[i].out_stride;
    }
    const int64_t count = smaller(columns - next % columns, end - next);
    for (int64_t i = 0; i < count; ++i) {
      out[i * data->loops[0].out_stride] =
          a[i * data->loops[0].a_stride] * b[i * data->loops[0].b_stride];
    }
    next += count;
  }
}
