#include "runtime/fallback_count.h"

#include <atomic>
#include <mutex>
#include <unordered_map>

#include "runtime/device.h"
#include "runtime/fork.h"
#include "runtime/trace.h"

namespace opwright::runtime {

struct CountedFallback::Tally {
  std::atomic<int64_t> calls = 0;
  std::atomic<int64_t> nanoseconds = 0;
};

namespace {

std::atomic<int> prohibitions = 0;
std::mutex& mutex = HoldAcrossFork(*new std::mutex);
// Entries are never removed, so a running fallback may keep a pointer to its own.
auto& tallies = *new std::unordered_map<c10::OperatorName, CountedFallback::Tally>;

}  // namespace

CountedFallback::CountedFallback(const c10::OperatorName& op) {
  TORCH_CHECK_NOT_IMPLEMENTED(
      prohibitions == 0, op, " has no ", kDeviceType,
      " kernel for these arguments, and no_fallback() forbids running it on the CPU");
  if (IsTracing()) AddToTrace({.op = c10::toString(op), .is_fallback = true});
  const std::lock_guard lock(mutex);
  tally_ = &tallies[op];
  ++tally_->calls;
}

CountedFallback::~CountedFallback() {
  tally_->nanoseconds +=
      std::chrono::nanoseconds(std::chrono::steady_clock::now() - start_).count();
}

std::map<std::string, std::pair<int64_t, double>> FallbackTotals() {
  std::map<std::string, std::pair<int64_t, double>> totals;
  const std::lock_guard lock(mutex);
  for (const auto& [op, tally] : tallies) {
    if (tally.calls > 0) totals[c10::toString(op)] = {tally.calls, 1e-9 * tally.nanoseconds};
  }
  return totals;
}

void ResetFallbackTotals() {
  const std::lock_guard lock(mutex);
  for (auto& [op, tally] : tallies) tally.calls = tally.nanoseconds = 0;
}

void ForbidFallbacks() { ++prohibitions; }
void AllowFallbacks() { --prohibitions; }
bool AreFallbacksForbidden() { return prohibitions > 0; }

}  // namespace opwright::runtime
