// A oneDNN primitive, with the reorders between its layouts and those of a kernel's operands.
#pragma once

#include <dnnl.hpp>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace opwright::host::onednn {

// It holds code and layouts, never an operand's data: weights are reordered on every run.
class Plan {
 public:
  struct Argument {
    int role;  // Such as DNNL_ARG_SRC.
    dnnl::memory::desc layout;
  };

  // What `primitive` must be described with, so that threads can share a plan.
  static dnnl::primitive_attr Attributes();

  // The last argument is the output.
  Plan(const dnnl::primitive_desc& primitive, const std::vector<Argument>& arguments);

  size_t workspace_bytes() const { return workspace_bytes_; }

  // Takes an address for each argument.
  void Run(std::span<void* const> addresses, std::span<std::byte> workspace) const;

 private:
  struct Step {
    dnnl::primitive primitive;
    dnnl::memory::desc scratchpad;
  };
  struct Binding : Argument {
    dnnl::memory::desc wanted;
    Step reorder;  // Empty where the operand's own layout is the wanted one.
  };

  Step main_;
  std::vector<Binding> bindings_;
  size_t workspace_bytes_ = 0;
};

inline constexpr size_t kMaxCachedPlans = 256;

// `key` holds all that `make` reads, apart from the number of threads.
std::shared_ptr<const Plan> CachedPlan(std::string_view key, const std::function<Plan()>& make);

}  // namespace opwright::host::onednn
