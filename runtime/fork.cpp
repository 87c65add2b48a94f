#include "runtime/fork.h"

#include <pthread.h>

#include <vector>

namespace opwright::runtime {
namespace {

std::mutex list_mutex;
std::vector<std::mutex*>* held;

void LockAll() {
  list_mutex.lock();
  for (std::mutex* mutex : *held) mutex->lock();
}

void UnlockAll() {
  for (std::mutex* mutex : *held) mutex->unlock();
  list_mutex.unlock();
}

}  // namespace

std::mutex& HoldAcrossFork(std::mutex& mutex) {
  const std::lock_guard lock(list_mutex);
  if (held == nullptr) {
    held = new std::vector<std::mutex*>;
    pthread_atfork(LockAll, UnlockAll, UnlockAll);
  }
  held->push_back(&mutex);
  return mutex;
}

}  // namespace opwright::runtime
