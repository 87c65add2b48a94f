#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>

#include "metadef/target.h"
#include "targets/cuda/driver.h"
#include "targets/cuda/faults.h"

namespace opwright::cuda {

// One GPU: its context, figures and streams.
class Card {
 public:
  // Opens it on first use.
  static Card& At(int index);

  // Makes the card's context current, and afterwards restores any other library's.
  class Current {
   public:
    explicit Current(const Card& card);
    Current(const Current&) = delete;
    ~Current();

   private:
    ContextHandle restored_ = nullptr;
  };

  const metadef::Platform& platform() const { return platform_; }
  Faults& faults() { return *faults_; }
  // The card's context must be current.
  StreamHandle StreamFor(int id);

 private:
  explicit Card(int index);

  ContextHandle context_;
  std::string architecture_;
  metadef::Platform platform_;
  std::optional<Faults> faults_;
  std::once_flag stream_made_[metadef::kStreamsPerDevice];
  StreamHandle streams_[metadef::kStreamsPerDevice];
};

}  // namespace opwright::cuda
