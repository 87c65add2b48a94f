// Dropout's random numbers: the CPU's for a seed, drawn on the device.
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/ops/bernoulli.h>
#include <ATen/ops/empty_like.h>

#include "ops/nn/bernoulli/op_host/twister.h"
#include "runtime/generator.h"
#include "runtime/run.h"

OPWRIGHT_DECLARE_OP(Bernoulli);

namespace opwright::library {
namespace {

using ops::Twister;

bool TryDraw(const at::Tensor& dense, double probability, at::Generator generator) {
  const std::lock_guard lock(generator.mutex());
  auto* source = generator.get<at::CPUGeneratorImpl>();
  at::mt19937 engine = source->engine();
  at::mt19937_data_pod state = engine.data();
  // PyTorch's `left_` is one more than the words that are left.
  Twister twister = {.words = {}, .used = Twister::kWords + 1 - state.left_};
  std::ranges::copy(state.state_, twister.words);

  const std::vector<int64_t> words(state.state_.begin(), state.state_.end());
  if (!runtime::TryRunInto(op_host::Bernoulli(), {dense}, {probability, words, twister.used},
                           {&dense})) {
    return false;
  }
  twister.Skip(Twister::kWordsPerDraw * dense.numel());
  std::ranges::copy(twister.words, state.state_.begin());
  state.next_ = twister.used;
  state.left_ = Twister::kWords + 1 - twister.used;
  engine.set_data(state);
  source->set_engine(engine);
  return true;
}

}  // namespace

at::Tensor& bernoulli_(at::Tensor& self, double probability,
                       std::optional<at::Generator> generator) {
  if (0 <= probability && probability <= 1) {
    at::assert_no_internal_overlap(self);
    const at::Generator engine = runtime::CpuEngineOf(generator, self.device());
    if (self.numel() == 0) return self;
    const at::Tensor dense = self.is_non_overlapping_and_dense() ? self : at::empty_like(self);
    if (TryDraw(dense, probability, engine)) return dense.is_same(self) ? self : self.copy_(dense);
  }
  return runtime::FallBack<at::_ops::bernoulli__float>::call(self, probability, generator);
}

}  // namespace opwright::library
