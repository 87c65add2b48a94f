// Runs a wrapper's body between the two halves of the op hook.
#pragma once

#include <c10/macros/Macros.h>
#include <c10/util/FunctionRef.h>

#include <exception>
#include <tuple>
#include <type_traits>
#include <vector>

#include "opwright/op_hook.h"
#include "opwright/types.h"

namespace opwright {
namespace detail {

template <class T>
std::vector<c10::IValue> Box(const T& value) {
  return {c10::IValue(value)};
}

template <class... T>
std::vector<c10::IValue> Box(const std::tuple<T...>& values) {
  return std::apply([](const auto&... value) { return std::vector{c10::IValue(value)...}; },
                    values);
}

inline std::vector<c10::IValue> Box(const std::tuple<>&) { return {}; }

// Without this, a hook that prints a tensor would call itself for ever.
class InsideHook {
 public:
  InsideHook() { active = true; }
  ~InsideHook() { active = false; }

  static inline thread_local bool active = false;
};

// The body's type is erased so that operators with one signature share one copy of this.
template <class Result, class Arguments>
C10_NOINLINE Result ObserveWith(OpHook& hook, const char* name, const Arguments& arguments,
                                c10::function_ref<Result()> body) {
  if (InsideHook::active) return body();
  {
    const InsideHook inside;
    hook.Before(name, Box(arguments));
  }
  const auto after = [&](c10::ArrayRef<c10::IValue> results, std::exception_ptr error) {
    const InsideHook inside;
    hook.After(name, results, error);
  };
  const auto run = [&]() -> Result {
    try {
      return body();
    } catch (...) {
      after({}, std::current_exception());
      throw;
    }
  };
  if constexpr (std::is_void_v<Result>) {
    run();
    after({}, nullptr);
  } else {
    Result result = run();
    after(Box(result), nullptr);
    return result;
  }
}

}  // namespace detail

// `arguments` is a tuple of references. Nothing is boxed unless a hook is set.
template <class Arguments, class Body>
decltype(auto) Observe(const char* name, const Arguments& arguments, Body body) {
  OpHook* const hook = GetOpHook();
  if (C10_LIKELY(hook == nullptr)) return body();
  return detail::ObserveWith<decltype(body())>(*hook, name, arguments, body);
}

}  // namespace opwright
