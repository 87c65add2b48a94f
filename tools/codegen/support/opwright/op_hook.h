// Lets a profiler, a debugger or a test see each call of a generated wrapper.
#pragma once

#include <ATen/core/ivalue.h>
#include <c10/util/ArrayRef.h>

#include <atomic>
#include <exception>

namespace opwright {

// Names are qualified, as in "aten::mul.Tensor". Either method may throw, and the caller of the
// operator gets that exception. Operators that a hook calls itself are not reported.
struct OpHook {
  virtual ~OpHook() = default;

  // The arguments are in schema order. If this throws, neither the operator nor After runs.
  virtual void Before(const char* name, c10::ArrayRef<c10::IValue> arguments) = 0;

  // If the operator threw, `error` holds its exception and there are no results.
  virtual void After(const char* name, c10::ArrayRef<c10::IValue> results,
                     std::exception_ptr error) = 0;
};

namespace detail {
inline std::atomic<OpHook*> op_hook{nullptr};
}  // namespace detail

// Sets the hook for all threads; null removes it. It must outlive the calls that have seen it.
inline void SetOpHook(OpHook* hook) { detail::op_hook.store(hook, std::memory_order_release); }

inline OpHook* GetOpHook() { return detail::op_hook.load(std::memory_order_acquire); }

}  // namespace opwright
