#pragma once

#include <mutex>

namespace opwright::runtime {

// Locks `mutex` around every fork, so that a child never finds it held by a thread that is gone.
// It must never be destroyed. Returns it.
std::mutex& HoldAcrossFork(std::mutex& mutex);

}  // namespace opwright::runtime
