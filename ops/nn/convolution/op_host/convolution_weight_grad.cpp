#include "ops/nn/convolution/op_host/convolution.h"

using namespace opwright;

OPWRIGHT_DEFINE_OP(ConvolutionWeightGrad, op) {
  op.SetInferDataType(
      [](metadef::InferContext& context) { return ops::InferSharedType(context, context.inputs); });
  op.SetInferShape([](metadef::InferContext& context) {
    context.outputs[0].shape = metadef::Shape(context.inputs.back().shape);
    return metadef::Status::Ok();
  });
  op.SetInferLayout([](metadef::InferContext& context) {
    ops::InferConvolutionLayout(context, context.inputs.last(1));
    return metadef::Status::Ok();
  });
  ops::AddConvolutionTemplates(op);
}
