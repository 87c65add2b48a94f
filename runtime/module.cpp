// The extension module. opwright/device/native.py states its interface for Python.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/utils/pybind.h>

#include "opwright/op_hook.h"
#include "runtime/allocator.h"
#include "runtime/backend.h"
#include "runtime/compiled/bindings.h"
#include "runtime/compiled/python_values.h"
#include "runtime/device.h"
#include "runtime/fallback_count.h"
#include "runtime/generator.h"
#include "runtime/host_memory.h"
#include "runtime/symbolic_meta.h"
#include "runtime/trace.h"

namespace opwright::runtime {
namespace {

using namespace py::literals;

class PythonHook final : public OpHook {
 public:
  static void Set(py::object before, py::object after) {
    static auto& hook = *new PythonHook;
    hook.before_ = std::move(before);
    hook.after_ = std::move(after);
    SetOpHook(hook.before_.is_none() ? nullptr : &hook);
  }

  void Before(const char* name, c10::ArrayRef<c10::IValue> arguments) override {
    const py::gil_scoped_acquire gil;
    if (const py::object call = before_; !call.is_none()) call(name, ToTuple(arguments));
  }

  void After(const char* name, c10::ArrayRef<c10::IValue> results,
             std::exception_ptr error) override {
    const py::gil_scoped_acquire gil;
    if (const py::object call = after_; !call.is_none())
      call(name, ToTuple(results), ToPython(error));
  }

 private:
  static py::tuple ToTuple(c10::ArrayRef<c10::IValue> values) {
    py::tuple tuple(values.size());
    for (size_t i = 0; i < values.size(); ++i) tuple[i] = torch::jit::toPyObject(values[i]);
    return tuple;
  }

  static py::object ToPython(const std::exception_ptr& error) {
    if (error == nullptr) return py::none();
    try {
      std::rethrow_exception(error);
    } catch (const py::error_already_set& raised) {
      return raised.value();
    } catch (...) {
      torch::translate_exception_to_python(error);
      return py::error_already_set().value();
    }
  }

  py::object before_;
  py::object after_;
};

py::list StopTraceAsDicts(size_t start) {
  py::list entries;
  for (const TraceEntry& entry : StopTrace(start)) {
    entries.append(py::dict(
        "op"_a = entry.op, "is_fallback"_a = entry.is_fallback, "template"_a = entry.template_name,
        "tiling_key"_a = entry.tiling_key, "block_count"_a = entry.block_count,
        "workspace_bytes"_a = entry.workspace_bytes,
        "tiling_data"_a = py::dict(py::cast(entry.tiling_data)),
        "declined"_a = py::dict(py::cast(entry.declined)), "pcie_through"_a = entry.pcie_through,
        "staged_operands"_a = entry.staged_operands));
  }
  return entries;
}

std::vector<at::Tensor> Infer(const std::string& name, const std::vector<at::Tensor>& inputs) {
  const metadef::OpDef* op = metadef::FindOp(name);
  TORCH_CHECK_VALUE(op != nullptr, "no host logic is named '", name, "'");
  return InferOutputs(*op, std::vector<Argument>(inputs.begin(), inputs.end()));
}

py::dict ListHostOps() {
  py::dict names;
  for (const auto& [op, host_logic] : HostOp::All()) names[op] = host_logic->name();
  return names;
}

py::dict DescribePlatform(c10::Device device) {
  const c10::DeviceIndex index = IndexOf(device);
  const metadef::Platform platform = TheTarget().GetPlatform(index);
  return py::dict("architecture"_a = platform.architecture, "core_count"_a = platform.core_count,
                  "threads_per_core"_a = platform.threads_per_core,
                  "vector_bytes"_a = platform.vector_bytes,
                  "local_memory_bytes"_a = platform.local_memory_bytes,
                  "total_memory"_a = TheTarget().GetMemoryInfo(index).total_bytes,
                  "is_host"_a = TheTarget().IsHost());
}

}  // namespace

// The linker gives each backend's copy its own name.
PYBIND11_MODULE(opwright_extension, module) {
  using torch::wrap_pybind_function;
  module.attr("metadef_version") = METADEF_VERSION_STR;
  module.def("install", wrap_pybind_function(InstallBackend));
  module.def("device_count", [] { return TheTarget().DeviceCount(); });
  module.def("platform", wrap_pybind_function(DescribePlatform));
  module.def("default_generator", wrap_pybind_function([](c10::Device device) {
               return DefaultGenerator({kDeviceType, IndexOf(device)});
             }));
  module.def("seed_every_device", [](uint64_t seed) {
    for (c10::DeviceIndex index = 0; index < metadef::kMaxDevices; ++index) {
      at::Generator(DefaultGenerator({kDeviceType, index})).set_current_seed(seed);
    }
  });
  module.def("set_memory_fraction", wrap_pybind_function(SetMemoryFraction));
  module.def("map_host", wrap_pybind_function(MapHost));
  module.def("infer", wrap_pybind_function(Infer));
  module.def("host_ops", ListHostOps);
  module.def("fallback_totals", FallbackTotals);
  module.def("reset_fallback_totals", ResetFallbackTotals);
  module.def("forbid_fallbacks", ForbidFallbacks);
  module.def("allow_fallbacks", AllowFallbacks);
  module.def("start_trace", StartTrace);
  module.def("stop_trace", StopTraceAsDicts);
  module.def("set_op_hook", PythonHook::Set);
  py::module_ compiler = module.def_submodule("compiler");
  compiled::BindCompiler(compiler);
}

}  // namespace opwright::runtime
