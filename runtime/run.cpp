#include "runtime/run.h"

#include "runtime/call.h"

namespace opwright::runtime {

Results TryRun(const metadef::OpDef& op, Arguments inputs, Attributes attributes) {
  Call call(op, inputs, attributes);
  const c10::Device device = call.CommonDevice();
  if (!op.Infer(call.Described()).ok() || !op.kernels().Has(call.context.compute_type)) return {};
  Results results(call.outputs.size());
  const Tensors outputs = call.Allocate(results.data(), device);
  if (!call.Launch({outputs.begin(), outputs.end()})) results.clear();
  return results;
}

bool TryRunInto(const metadef::OpDef& op, Arguments inputs, Attributes attributes,
                Outputs outputs) {
  Call call(op, inputs, attributes);
  call.CommonDevice(outputs);
  call.SetGiven(outputs);
  return op.InferDataType(call.Described()).ok() && call.Launch(outputs);
}

}  // namespace opwright::runtime
