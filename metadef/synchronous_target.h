#pragma once

#include <chrono>

#include "metadef/target.h"

namespace opwright::metadef {

// A target whose copies and launches are finished when they return, so streams need no state.
class SynchronousTarget : public Target {
 public:
  std::unique_ptr<Event> Record(Stream) final { return std::make_unique<Moment>(); }
  bool IsIdle(Stream) final { return true; }
  void Synchronize(int) final {}

 private:
  class Moment final : public Event {
   public:
    bool IsDone() const override { return true; }
    void Synchronize() const override {}
    void Block(Stream) const override {}
    double MillisecondsSince(const Event& start) const override {
      const auto elapsed = time_ - static_cast<const Moment&>(start).time_;
      return std::chrono::duration<double, std::milli>(elapsed).count();
    }

   private:
    const std::chrono::steady_clock::time_point time_ = std::chrono::steady_clock::now();
  };
};

}  // namespace opwright::metadef
