#include "runtime/compiled/bindings.h"

#include <ATen/ScalarOps.h>
#include <pybind11/stl.h>
#include <torch/csrc/Exceptions.h>

#include "runtime/compiled/buffer_steps.h"
#include "runtime/compiled/call_steps.h"
#include "runtime/compiled/infer.h"
#include "runtime/compiled/plan.h"
#include "runtime/compiled/python_values.h"
#include "runtime/compiled/size_steps.h"
#include "runtime/compiled/transform_steps.h"
#include "runtime/compiled/weight_watch.h"
#include "runtime/describe.h"

namespace opwright::runtime::compiled {
namespace {

using Slots = std::vector<Slot>;

c10::OperatorHandle FindOperator(const std::string& name, const std::string& overload) {
  return c10::Dispatcher::singleton().findSchemaOrThrow(name.c_str(), overload.c_str());
}

const metadef::OpDef& FindHostLogic(const std::string& name) {
  const metadef::OpDef* op = metadef::FindOp(name);
  TORCH_CHECK(op != nullptr, "no host logic is named '", name, "'");
  return *op;
}

c10::TypePtr ElementType(const std::string& name) {
  if (name == "int") return c10::IntType::get();
  if (name == "float") return c10::FloatType::get();
  if (name == "bool") return c10::BoolType::get();
  return c10::NumberType::get();
}

Slot AddConstant(Plan& plan, c10::IValue value) {
  plan.constants.push_back(std::move(value));
  return ~static_cast<Slot>(plan.constants.size() - 1);
}

// A method that appends the step that `make` returns.
template <class... Arguments>
auto Appending(Step (*make)(Arguments...)) {
  return [make](Plan& plan, Arguments... arguments) {
    plan.steps.push_back(make(std::move(arguments)...));
  };
}

Step PackNamedType(Slot result, Slots elements, std::string element_type) {
  return RealMakeTuple(result, std::move(elements), ElementType(element_type));
}

Step CallNamedOperator(std::string name, std::string overload, Slots inputs,
                       std::vector<std::optional<int>> group_sizes, Slots results) {
  return CallOperator(FindOperator(name, overload), inputs, group_sizes, results);
}

// `owner` keeps the op alive.
void AddLaunch(Plan& plan, const py::object& owner, at::ScalarType compute_type,
               std::vector<Access> operands, int input_count, int cost,
               const std::vector<int>& reduced_axes) {
  metadef::CallHints hints = {.cost = cost};
  for (const int axis : reduced_axes) hints.reduced_axes |= uint64_t{1} << axis;
  const auto* op = reinterpret_cast<const metadef::OpDef*>(owner.attr("op_def").cast<uintptr_t>());
  AddConstant(plan, FromPython(owner));
  plan.steps.push_back(
      Launch(*op, FromTorch(compute_type), std::move(operands), input_count, hints));
}

py::list Run(const Plan& plan, const py::list& arguments) {
  HANDLE_TH_ERRORS
  std::vector<c10::IValue> values;
  values.reserve(plan.register_count);
  for (const py::handle argument : arguments) values.push_back(FromPython(argument));
  PyList_SetSlice(arguments.ptr(), 0, PY_SSIZE_T_MAX, nullptr);
  {
    const py::gil_scoped_release no_gil;
    values = plan.Run(std::move(values));
  }
  return ToPython(std::move(values));
  END_HANDLE_TH_ERRORS_PYBIND
}

uintptr_t DefineFused(const std::string& name, const std::string& tiled_like, uintptr_t handle,
                      uintptr_t workspace_function, at::ScalarType compute_type,
                      const std::vector<at::ScalarType>& operand_types) {
  TORCH_CHECK(operand_types.size() <= metadef::kMaxOperands, name, " has too many operands");
  metadef::Kernel kernel = {};
  kernel.compute_type = FromTorch(compute_type);
  kernel.last_key = std::numeric_limits<uint64_t>::max();
  std::ranges::transform(operand_types, kernel.operand_types.begin(),
                         [](at::ScalarType type) { return FromTorch(type); });
  kernel.handle = reinterpret_cast<const void*>(handle);
  kernel.workspace_bytes = reinterpret_cast<decltype(kernel.workspace_bytes)>(workspace_function);
  return reinterpret_cast<uintptr_t>(&DefineFusedOp(name, FindHostLogic(tiled_like), kernel));
}

void BindPlan(py::module_& module) {
  py::class_<Plan>(module, "Plan", py::module_local())
      .def("constant",
           [](Plan& plan, py::handle value) { return AddConstant(plan, FromPython(value)); })
      .def("wrapped_number",
           [](Plan& plan, py::handle number) {
             return AddConstant(plan,
                                at::native::wrapped_scalar_tensor(FromPython(number).toScalar()));
           })
      .def("argument",
           [](Plan& plan, const std::string& name, const std::string& overload, int position,
              py::handle value) {
             if (value.is_none()) return AddConstant(plan, {});
             const c10::OperatorHandle op = FindOperator(name, overload);
             const c10::Argument& declared = op.schema().arguments().at(position);
             return AddConstant(plan,
                                torch::jit::toIValue(value, declared.real_type(), declared.N()));
           })
      .def("size_from_scalar", Appending(SizeFromScalar))
      .def("size_from_shape", Appending(SizeFromShape))
      .def("size_from_stride", Appending(SizeFromStride))
      .def("scalar_from_size", Appending(ScalarFromSize))
      .def("size_arithmetic", Appending(SizeArithmetic))
      .def("make_view", Appending(MakeView))
      .def("allocate", Appending(Allocate))
      .def("conform", Appending(Conform))
      .def("release", Appending(Release))
      .def("real_make_tuple", Appending(PackNamedType))
      .def("real_tuple_get_item", Appending(RealTupleGetItem))
      .def("tuple_to_tensor", Appending(TupleToTensor))
      .def("scalar_to_tensor", Appending(ScalarToTensor))
      .def("tensor_to_tuple", Appending(TensorToTuple))
      .def("tensor_to_scalar", Appending(TensorToScalar))
      .def("watch_weights", Appending(WatchWeights))
      .def("call_operator", Appending(CallNamedOperator))
      .def("call_python", Appending(CallPython))
      .def("launch", AddLaunch)
      .def("finish",
           [](Plan& plan, size_t input_count, size_t register_count, std::vector<int64_t> sizes,
              Slots outputs) {
             plan.input_count = input_count;
             plan.register_count = register_count;
             plan.initial_sizes = std::move(sizes);
             plan.outputs = std::move(outputs);
           })
      .def("run", Run);
}

}  // namespace

void BindCompiler(py::module_& module) {
  BindPlan(module);
  module.attr("max_operands") = metadef::kMaxOperands;
  module.def("new_plan", [] { return Plan(); });
  module.def("define_fused_op", DefineFused);
  module.def("infer", torch::wrap_pybind_function(
                          [](const std::string& op_host, const std::vector<Described>& inputs) {
                            return InferFirstOutput(FindHostLogic(op_host), inputs);
                          }));
}

}  // namespace opwright::runtime::compiled
