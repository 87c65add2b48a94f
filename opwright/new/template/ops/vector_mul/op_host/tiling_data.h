// What the tiling tells the kernel. Plain C, since both compile it.
#pragma once

#include <stdint.h>

enum { VECTOR_MUL_MAX_LOOPS = 32 };

// The elements are numbered in the order of the loops, and each block takes a run of them.
struct VectorMulTiling {
  int64_t elements;
  int64_t elements_per_block;
  int depth;
  struct {
    int64_t extent;
    int64_t a_stride, b_stride, out_stride;  // In elements; zero where an input is broadcast.
  } loops[VECTOR_MUL_MAX_LOOPS];             // The innermost first.
};
