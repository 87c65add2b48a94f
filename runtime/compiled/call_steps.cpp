#include "runtime/compiled/call_steps.h"

#include <c10/core/DeviceGuard.h>

#include "runtime/compiled/buffer_steps.h"
#include "runtime/compiled/transform_steps.h"
#include "runtime/describe.h"
#include "runtime/launch.h"

namespace opwright::runtime::compiled {
namespace {

const c10::TypePtr& WithoutOptional(const c10::TypePtr& type) {
  const auto* optional = type->castRaw<c10::OptionalType>();
  return optional != nullptr ? optional->getElementType() : type;
}

c10::IValue ReadAs(const c10::Type& type, const Frame& frame, Slot slot) {
  if (frame.Read(slot).isNone()) return {};
  if (type.kind() == c10::TypeKind::TensorType) return frame.ReadTensor(slot);
  if (type.kind() == c10::TypeKind::FloatType) return frame.ReadScalar(slot).toDouble();
  if (type.kind() == c10::TypeKind::NumberType) return frame.ReadScalar(slot);
  if (type.kind() == c10::TypeKind::ListType) frame.ReadTuple(slot);
  return frame.Read(slot);
}

}  // namespace

Step CallOperator(c10::OperatorHandle op, std::vector<Slot> inputs,
                  std::vector<std::optional<int>> group_sizes, std::vector<Slot> results) {
  std::vector<c10::TypePtr> types;
  for (const c10::Argument& argument : op.schema().arguments()) {
    types.push_back(WithoutOptional(argument.type()));
  }
  TORCH_CHECK(group_sizes.size() == types.size() && results.size() == op.schema().returns().size(),
              "the step does not fit the schema ", op.schema());
  return [=](Frame& frame) {
    torch::jit::Stack stack;
    stack.reserve(std::max(types.size(), results.size()));
    const Slot* next = inputs.data();
    for (size_t i = 0; i < types.size(); ++i) {
      if (const std::optional<int> count = group_sizes[i]) {
        stack.push_back(Pack(frame, {next, next + *count}, types[i]->containedType(0)));
        next += *count;
      } else {
        stack.push_back(ReadAs(*types[i], frame, *next++));
      }
    }
    op.callBoxed(stack);
    for (size_t i = 0; i < results.size(); ++i) frame.registers[results[i]] = std::move(stack[i]);
  };
}

const metadef::OpDef& DefineFusedOp(std::string_view name, const metadef::OpDef& tiled_like,
                                    const metadef::Kernel& kernel) {
  auto& op = *new metadef::OpDef(name);
  op.templates() = tiled_like.templates();
  op.kernels().Add(kernel);
#if METADEF_VERSION_NUM >= 90200000
  if (tiled_like.supports_pcie_through()) op.SetSupportPcieThrough();
#endif
  return op;
}

Step Launch(const metadef::OpDef& op, metadef::DataType compute_type, std::vector<Access> operands,
            int input_count, metadef::CallHints hints) {
  TORCH_CHECK(input_count < std::ssize(operands) && operands.size() <= metadef::kMaxOperands);
  return [=, &op](Frame& frame) {
    at::Tensor views[metadef::kMaxOperands];
    Tensors tensors;
    TensorDescs descs;
    for (size_t i = 0; i < operands.size(); ++i) {
      views[i] = Resolve(frame, operands[i]);
      tensors.push_back(&views[i]);
      Describe(views[i], descs);
    }
    const metadef::Attribute epoch = frame.weights_epoch;
    const c10::DeviceGuard guard(views[input_count].device());
    TORCH_CHECK(LaunchKernel({op, compute_type, tensors, descs, input_count, {&epoch, 1}, hints}),
                op.name(), " was compiled for other operands");
  };
}

}  // namespace opwright::runtime::compiled
