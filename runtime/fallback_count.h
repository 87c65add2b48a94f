#pragma once

#include <ATen/core/operator_name.h>

#include <chrono>
#include <map>
#include <string>

namespace opwright::runtime {

// Counts and times one fallback, or throws where fallbacks are forbidden.
class CountedFallback {
 public:
  struct Tally;

  explicit CountedFallback(const c10::OperatorName& op);
  CountedFallback(const CountedFallback&) = delete;
  ~CountedFallback();

 private:
  Tally* tally_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// Calls and seconds by op name, since the last reset.
std::map<std::string, std::pair<int64_t, double>> FallbackTotals();
void ResetFallbackTotals();

// They nest, and hold for every thread.
void ForbidFallbacks();
void AllowFallbacks();
bool AreFallbacksForbidden();

}  // namespace opwright::runtime
