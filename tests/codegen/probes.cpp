// An op hook, which tests drive through torch.ops.toy_probe.

#include <torch/library.h>

#include <string>
#include <utility>
#include <vector>

#include "opwright/op_hook.h"

namespace {

class RecordingHook final : public opwright::OpHook {
 public:
  void Start(std::string behaviour) {
    behaviour_ = std::move(behaviour);
    opwright::SetOpHook(this);
  }

  std::vector<std::string> Stop() {
    opwright::SetOpHook(nullptr);
    return std::exchange(events_, {});
  }

  void Before(const char* name, c10::ArrayRef<c10::IValue> arguments) override {
    events_.push_back(c10::str("before ", name, Describe(arguments)));
    TORCH_CHECK(behaviour_ != "throw before", "the hook threw");
    if (behaviour_ == "call an op") arguments[0].toTensor().neg();
  }

  void After(const char* name, c10::ArrayRef<c10::IValue> results,
             std::exception_ptr error) override {
    events_.push_back(c10::str(error ? "failed " : "after ", name, Describe(results)));
    TORCH_CHECK(behaviour_ != "throw after", "the hook threw");
  }

 private:
  static std::string Describe(c10::ArrayRef<c10::IValue> values) {
    std::string text;
    for (const c10::IValue& value : values) {
      const bool shaped = value.isTensor() && value.toTensor().defined();
      text += " " + (shaped ? c10::str(value.toTensor().sizes()) : value.tagKind());
    }
    return text;
  }

  std::string behaviour_;
  std::vector<std::string> events_;
} hook;

TORCH_LIBRARY_FRAGMENT(toy_probe, m) {
  m.def("start_hook", [](std::string behaviour) { hook.Start(std::move(behaviour)); });
  m.def("stop_hook", [] { return hook.Stop(); });
}

}  // namespace
