#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>

namespace opwright::hidden {

// Runs tasks in order on a thread of its own, and late: a task waits until someone waits for it,
// or for a few milliseconds. So a missing wait gives a wrong result nearly every time.
// It is never destroyed.
class Queue {
 public:
  // Returns the task's number.
  int64_t Push(std::function<void()> task);
  int64_t LastPushed();
  bool IsDone(int64_t task);
  // Throws what a task has thrown since the last wait, as a chip reports a kernel's fault late.
  void WaitFor(int64_t task);

 private:
  [[noreturn]] void Work();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> tasks_;
  std::exception_ptr error_;
  int64_t pushed_ = 0;
  int64_t wanted_ = 0;
  int64_t done_ = 0;
};

}  // namespace opwright::hidden
