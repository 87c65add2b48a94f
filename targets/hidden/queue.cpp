#include "targets/hidden/queue.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

namespace opwright::hidden {

int64_t Queue::Push(std::function<void()> task) {
  const std::lock_guard lock(mutex_);
  if (pushed_ == 0) std::thread([this] { Work(); }).detach();
  tasks_.push_back(std::move(task));
  if (tasks_.size() == 1) changed_.notify_all();
  return ++pushed_;
}

int64_t Queue::LastPushed() {
  const std::lock_guard lock(mutex_);
  return pushed_;
}

bool Queue::IsDone(int64_t task) {
  const std::lock_guard lock(mutex_);
  return done_ >= task;
}

void Queue::WaitFor(int64_t task) {
  std::unique_lock lock(mutex_);
  if (done_ < task) {
    wanted_ = std::max(wanted_, task);
    changed_.notify_all();
    changed_.wait(lock, [&] { return done_ >= task; });
  }
  if (error_ != nullptr) std::rethrow_exception(std::exchange(error_, nullptr));
}

void Queue::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return !tasks_.empty(); });
    if (!changed_.wait_for(lock, std::chrono::milliseconds(5), [&] { return wanted_ > done_; })) {
      wanted_ = pushed_;
    }
    const std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    std::exception_ptr error;
    try {
      task();
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    if (error_ == nullptr) error_ = error;
    ++done_;
    changed_.notify_all();
  }
}

}  // namespace opwright::hidden
