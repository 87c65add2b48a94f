#include "runtime/trace.h"

#include "runtime/fork.h"

namespace opwright::runtime {
namespace {

std::mutex& mutex = HoldAcrossFork(*new std::mutex);
std::vector<TraceEntry> entries;

}  // namespace

size_t StartTrace() {
  const std::lock_guard lock(mutex);
  ++open_traces;
  return entries.size();
}

std::vector<TraceEntry> StopTrace(size_t start) {
  const std::lock_guard lock(mutex);
  std::vector<TraceEntry> seen(entries.begin() + start, entries.end());
  if (--open_traces == 0) entries = {};
  return seen;
}

void AddToTrace(TraceEntry entry) {
  const std::lock_guard lock(mutex);
  if (open_traces > 0) entries.push_back(std::move(entry));
}

}  // namespace opwright::runtime
