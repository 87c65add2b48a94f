// Bernoulli(self; probability, words, used) fills a dense `self`, in the order of its memory, with
// the draws that the CPU makes from that state of its generator. The state travels in the tiling
// data, so the kernel needs nothing from the host, and the host skips ahead without waiting for it.
#pragma once

#include "ops/nn/bernoulli/op_host/twister.h"

namespace opwright::ops {

struct BernoulliTiling {
  int64_t count;
  int64_t threshold;  // A draw below it gives a one.
  Twister twister;
};

}  // namespace opwright::ops
