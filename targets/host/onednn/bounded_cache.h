#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

namespace opwright::host {

// Holds at most `capacity` values, and drops the one that has gone unused longest. Any thread may
// use it, and a dropped value lives until its last user is done.
template <class Value>
class BoundedCache {
 public:
  explicit BoundedCache(size_t capacity) : capacity_(capacity) {}

  // `make` runs outside the lock, since it may take milliseconds.
  template <class Make>
  std::shared_ptr<const Value> Get(std::string_view key, const Make& make) {
    {
      const std::lock_guard lock(mutex_);
      if (const auto found = index_.find(key); found != index_.end()) {
        entries_.splice(entries_.begin(), entries_, found->second);
        return found->second->value;
      }
    }
    auto value = std::make_shared<const Value>(make());
    const std::lock_guard lock(mutex_);
    if (index_.contains(key)) return value;
    entries_.push_front({std::string(key), value});
    index_.emplace(entries_.front().key, entries_.begin());
    if (entries_.size() > capacity_) {
      index_.erase(entries_.back().key);
      entries_.pop_back();
    }
    return value;
  }

 private:
  struct Entry {
    std::string key;
    std::shared_ptr<const Value> value;
  };

  const size_t capacity_;
  std::mutex mutex_;
  std::list<Entry> entries_;  // The most recently used comes first.
  std::unordered_map<std::string_view, typename std::list<Entry>::iterator> index_;
};

}  // namespace opwright::host
