#include "targets/host/onednn/plan.h"

#include <omp.h>

#include "targets/host/onednn/bounded_cache.h"
#include "targets/host/onednn/engine.h"

namespace opwright::host::onednn {
namespace {

size_t BytesOf(const dnnl::memory::desc& layout) { return (layout.get_size() + 63) / 64 * 64; }

// The workspace is short only if it was sized on a thread with another number of OpenMP threads.
dnnl::memory Temporary(const dnnl::memory::desc& layout, std::span<std::byte>& workspace) {
  const size_t bytes = BytesOf(layout);
  if (bytes > workspace.size()) return dnnl::memory(layout, Engine());
  void* address = workspace.data();
  workspace = workspace.subspan(bytes);
  return dnnl::memory(layout, Engine(), address);
}

}  // namespace

dnnl::primitive_attr Plan::Attributes() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

Plan::Plan(const dnnl::primitive_desc& primitive, const std::vector<Argument>& arguments)
    : main_{dnnl::primitive(primitive), primitive.scratchpad_desc()} {
  size_t scratchpad_bytes = BytesOf(main_.scratchpad);
  for (const Argument& argument : arguments) {
    Binding binding = {argument, primitive.query_md(dnnl::query::exec_arg_md, argument.role), {}};
    if (binding.wanted != binding.layout) {
      const bool is_output = &argument == &arguments.back();
      const dnnl::reorder::primitive_desc reorder(
          Engine(), is_output ? binding.wanted : binding.layout, Engine(),
          is_output ? binding.layout : binding.wanted, Attributes());
      binding.reorder = {dnnl::reorder(reorder), reorder.scratchpad_desc()};
      workspace_bytes_ += BytesOf(binding.wanted);
      scratchpad_bytes = std::max(scratchpad_bytes, BytesOf(binding.reorder.scratchpad));
    }
    bindings_.push_back(std::move(binding));
  }
  workspace_bytes_ += scratchpad_bytes;
}

void Plan::Run(std::span<void* const> addresses, std::span<std::byte> workspace) const {
  thread_local dnnl::stream stream(Engine());
  using Memories = std::unordered_map<int, dnnl::memory>;
  const auto execute = [&](const Step& step, Memories memories) {
    if (step.scratchpad.get_size() > 0) {
      std::span<std::byte> rest = workspace;
      memories[DNNL_ARG_SCRATCHPAD] = Temporary(step.scratchpad, rest);
    }
    step.primitive.execute(stream, memories);
    stream.wait();
  };

  Memories memories;
  dnnl::memory operand;
  for (size_t i = 0; i < bindings_.size(); ++i) {
    const Binding& binding = bindings_[i];
    operand = dnnl::memory(binding.layout, Engine(), addresses[i]);
    const dnnl::memory& memory = memories[binding.role] =
        binding.reorder.primitive ? Temporary(binding.wanted, workspace) : operand;
    if (binding.reorder.primitive && i + 1 < bindings_.size()) {
      execute(binding.reorder, {{DNNL_ARG_FROM, operand}, {DNNL_ARG_TO, memory}});
    }
  }
  execute(main_, memories);
  if (const Binding& output = bindings_.back(); output.reorder.primitive) {
    execute(output.reorder, {{DNNL_ARG_FROM, memories[output.role]}, {DNNL_ARG_TO, operand}});
  }
}

std::shared_ptr<const Plan> CachedPlan(std::string_view key, const std::function<Plan()>& make) {
  static auto& cache = *new BoundedCache<Plan>(kMaxCachedPlans);
  // A primitive divides its work among the threads that there were when it was made.
  return cache.Get(std::to_string(omp_get_max_threads()).append(":").append(key), make);
}

}  // namespace opwright::host::onednn
