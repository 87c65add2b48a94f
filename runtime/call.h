// One call on its way through an op's host logic, from its arguments to the launch.
#pragma once

#include <c10/core/DefaultDtype.h>

#include "metadef/op_def.h"
#include "runtime/argument.h"
#include "runtime/describe.h"

namespace opwright::runtime {

struct Call {
  // `binding` is HostOp's.
  Call(const metadef::OpDef& op, Arguments arguments, c10::ArrayRef<int> binding);
  Call(const metadef::OpDef& op, Arguments inputs, Attributes attributes);
  Call(const Call&) = delete;

  // Shows the rules the dtypes of outputs that exist already.
  void SetGiven(Outputs given) {
    for (size_t i = 0; i < given.size(); ++i) outputs[i].dtype = FromTorch(given[i]->scalar_type());
  }

  // What the op's rules take.
  metadef::InferContext& Described() {
    context.inputs = descs;
    context.attributes = attributes;
    context.outputs = outputs;
    context.default_float = FromTorch(c10::get_default_dtype_as_scalartype());
    return context;
  }

  // The one device of the inputs and `given`, in which a 0-dim CPU input takes no part.
  c10::Device CommonDevice(Outputs given = {}) const;

  // These need the rules to have run.
  c10::IntArrayRef SizesOf(int output) const {
    return {outputs[output].shape.codes(), static_cast<size_t>(outputs[output].shape.rank())};
  }
  c10::SmallVector<int64_t, 6> StridesOf(int output) const;
  // Makes every output in `results`, and points at them.
  Tensors Allocate(at::Tensor* results, c10::Device device) const;
  // False, with nothing done, where the target has no kernel for the call.
  [[nodiscard]] bool Launch(Outputs given);

  const metadef::OpDef& op;
  Tensors tensors;  // The inputs. A number's is null.
  TensorDescs descs;
  c10::SmallVector<metadef::Attribute, 4> attributes;
  metadef::InlineVector<metadef::OutputDesc, metadef::kMaxOperands> outputs;
  metadef::InferContext context;

 private:
  explicit Call(const metadef::OpDef& op);
  void AddInput(const Argument& argument);
};

}  // namespace opwright::runtime
