#include "ops/nn/bernoulli/op_host/bernoulli.h"
#include "targets/host/matrix/library_kernel.h"
#include "targets/host/matrix/vectorized.h"

namespace opwright::ops {
namespace {

using namespace metadef;

constexpr int64_t kChunk = 1024;
constexpr int64_t kWordsPerDraw = Twister::kWordsPerDraw;

void Draw(Twister& twister, int64_t threshold, bool* ones, int64_t count) {
  uint32_t words[kWordsPerDraw * kChunk];
  for (uint32_t *next = words, *end = words + kWordsPerDraw * count; next < end;) {
    next = std::ranges::transform(twister.Take(end - next), next, [](uint32_t word) {
             return Twister::Temper(word);
           }).out;
  }
  // In halves of 32 bits, of which a vector compares twice as many.
  const uint32_t high_limit = threshold >> 32, low_limit = threshold;
  for (int64_t i = 0; i < count; ++i) {
    const uint32_t high = words[2 * i] % (1u << (Twister::kDrawBits - 32));
    ones[i] = high < high_limit + (words[2 * i + 1] < low_limit);
  }
}

void RunBlock(const KernelCall& call, int64_t block) {
  const auto& data = call.tiling->As<BernoulliTiling>();
  const auto share = host::ShareOf(data.count, call, block);
  Twister twister = data.twister;
  host::Vectorized([&] { twister.Skip(kWordsPerDraw * share.front()); });
  for (int64_t first = share.front(); first <= share.back(); first += kChunk) {
    const int64_t count = std::min(kChunk, share.back() + 1 - first);
    bool ones[kChunk];
    host::Vectorized([&] { Draw(twister, data.threshold, ones, count); });
    host::Copy(host::MatrixOf(call.operands.back(), first, 1, count, count, 1),
               {reinterpret_cast<std::byte*>(ones), DataType::kBool, 1, count, count, 1});
  }
}

OPWRIGHT_AT_LOAD(host::ForEachRealType([](DataType dtype) {
  host::RegisterKernel<RunBlock>("Bernoulli", dtype);
}));

}  // namespace
}  // namespace opwright::ops
