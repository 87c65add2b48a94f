// Prints each op as it starts, if TINY_TRACE is set.
#include <cstdlib>
#include <iostream>

#include "opwright/op_hook.h"

namespace {

struct Tracer : opwright::OpHook {
  void Before(const char* name, c10::ArrayRef<c10::IValue> arguments) override {
    std::cerr << name << " with " << arguments.size() << " arguments\n";
  }
  void After(const char*, c10::ArrayRef<c10::IValue>, std::exception_ptr) override {}
} tracer;

[[gnu::constructor]] void Start() {
  if (std::getenv("TINY_TRACE")) opwright::SetOpHook(&tracer);
}

}  // namespace
