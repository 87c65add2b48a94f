#include "runtime/host_op.h"

#include <ATen/EmptyTensor.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include "runtime/describe.h"
#include "runtime/device.h"
#include "runtime/fallback.h"
#include "runtime/launch.h"

namespace opwright::runtime {
namespace {

c10::OperatorHandle FindOperator(std::string_view qualified_name) {
  const size_t dot = std::min(qualified_name.find('.'), qualified_name.size());
  const std::string name(qualified_name.substr(0, dot));
  const std::string overload(qualified_name.substr(std::min(dot + 1, qualified_name.size())));
  return c10::Dispatcher::singleton().findSchemaOrThrow(name.c_str(), overload.c_str());
}

bool IsCpuScalar(const at::Tensor& tensor) { return tensor.is_cpu() && tensor.dim() == 0; }

// Without names, lazy bits or anything else that a meta might act on.
bool IsPlain(const at::Tensor& tensor) {
  using enum c10::DispatchKey;
  constexpr c10::DispatchKeySet kUsual(
      {CPU, PrivateUse1, AutogradPrivateUse1, ADInplaceOrView, AutocastCPU, AutocastPrivateUse1});
  return tensor.defined() && (tensor.key_set().raw_repr() & ~kUsual.raw_repr()) == 0;
}

c10::IntArrayRef SizesOf(const metadef::OutputDesc& output) {
  return {output.shape.codes(), static_cast<size_t>(output.shape.rank())};
}

void CheckNoOverlap(const at::Tensor& output, const Tensors& inputs) {
  if (!output.is_contiguous()) at::assert_no_internal_overlap(output);
  for (const at::Tensor* input : inputs) {
    if (input->defined() && !input->is_same(output) &&
        input->storage().is_alias_of(output.storage())) {
      at::assert_no_partial_overlap(output, *input);
    }
  }
}

// The one device of a call, in which a 0-dim CPU input takes no part.
class CommonDevice {
 public:
  void Add(const at::Tensor& tensor, bool is_input) {
    if (!tensor.defined() || (is_input && IsCpuScalar(tensor))) return;
    TORCH_CHECK(device_.value_or(tensor.device()) == tensor.device(),
                "Expected all tensors to be on the same device, but found at least two devices, ",
                *device_, " and ", tensor.device(), "!");
    device_ = tensor.device();
  }

  c10::Device get() const {
    TORCH_CHECK(device_.has_value() && device_->type() == kDeviceType, "expected a tensor on ",
                kDeviceType);
    return *device_;
  }

 private:
  std::optional<c10::Device> device_;
};

// A CPU tensor of the same shape and dtype, on one element.
at::Tensor StandIn(const at::Tensor& tensor) {
  if (!tensor.defined() || tensor.is_cpu()) return tensor;
  const c10::DimVector zeros(tensor.dim(), 0);
  return at::Tensor(at::detail::empty_strided_cpu(tensor.sizes(), zeros, tensor.scalar_type()))
      .zero_();
}

}  // namespace

const at::Tensor Argument::kAbsent;

metadef::Attribute ToAttribute(const c10::IValue& value) {
  if (value.isNone()) return {};
  if (value.isBool()) return value.toBool();
  if (value.isInt()) return value.toInt();
  if (value.isSymInt()) return value.toSymInt().guard_int(__FILE__, __LINE__);
  if (value.isDouble()) return value.toDouble();
  if (value.isString()) return value.toStringRef();
  if (value.isIntList() || value.isSymIntList()) return value.toIntVector();
  TORCH_CHECK_NOT_IMPLEMENTED(false, "host logic cannot take an argument of type ",
                              value.tagKind());
}

void HostOp::Meta(at::impl::MetaBase& op, Arguments arguments) const {
  Call call(def_, arguments);
  CommonDevice common_device;
  for (const at::Tensor* input : call.tensors) common_device.Add(*input, /*is_input=*/true);

  call.DescribeInputs();
  metadef::InferContext context = call.Context();
  if (const metadef::Status status = def_.Infer(context); !status.ok()) {
    ThrowAsPyTorchWould(status.message(), op, arguments);
  }
  if (context.warning != nullptr) TORCH_WARN(context.warning);

  // Every check comes before the first resize, so that a refused call changes nothing.
  for (int i = 0; i < call.outputs.size(); ++i) {
    const at::Tensor& given = op.maybe_get_output(i);
    if (!given.defined()) continue;
    const metadef::OutputDesc& output = call.outputs[i];
    common_device.Add(given, /*is_input=*/false);
    if (given.scalar_type() != ToTorch(output.dtype)) {
      ThrowAsPyTorchWould(c10::str("expected an output of dtype ", ToTorch(output.dtype),
                                   ", but got ", given.scalar_type()),
                          op, arguments);
    }
    CheckNoOverlap(given, call.tensors);
    for (int earlier = 0; earlier < i; ++earlier)
      at::assert_no_overlap(given, op.maybe_get_output(earlier));
    const c10::IntArrayRef sizes = SizesOf(output);
    for (const at::Tensor* input : call.tensors) {
      TORCH_CHECK(!given.is_same(*input) || given.sizes() == sizes, "output with shape ",
                  given.sizes(), " doesn't match the broadcast shape ", sizes);
    }
  }

  const c10::TensorOptions options(common_device.get());
  for (int i = 0; i < call.outputs.size(); ++i) {
    const metadef::OutputDesc& output = call.outputs[i];
    const c10::IntArrayRef sizes = SizesOf(output);
    c10::SmallVector<int64_t, 6> strides;
    if (!output.layout.empty()) strides = DenseStrides(sizes, output.layout);
    op.set_output_raw_strided(i, sizes, strides, options.dtype(ToTorch(output.dtype)));
  }
}

// Programs match on PyTorch's messages, so the CPU's kernel is shown the same mistake.
void HostOp::ThrowAsPyTorchWould(const std::string& problem, at::impl::MetaBase& op,
                                 Arguments arguments) const {
  const bool has_out = op.maybe_get_output(0).defined();
  const c10::OperatorHandle reference = FindOperator(has_out ? out_name_ : functional_name_);
  if (reference.hasKernelForDispatchKey(c10::DispatchKey::CPU)) {
    torch::jit::Stack stack;
    for (const Argument& argument : arguments) {
      stack.push_back(argument.tensor != nullptr ? StandIn(*argument.tensor) : argument.attribute);
    }
    for (int i = 0; has_out && i < def_.output_count(); ++i) {
      stack.emplace_back(
          at::Tensor(at::detail::empty_cpu({0}, op.maybe_get_output(i).scalar_type())));
    }
    reference.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), &stack);
  }
  TORCH_CHECK(false, functional_name_, ": ", problem);
}

bool HostOp::TryLaunch(Arguments arguments, Outputs outputs) const {
  if (outputs.size() != 1 || !def_.infers_shape()) return false;
  const at::Tensor& output = *outputs[0];
  const c10::Device device(kDeviceType, CurrentDevice());
  Call call(def_, arguments);
  if (!IsPlain(output) || output.device() != device) return false;
  for (const at::Tensor* input : call.tensors) {
    if (!IsPlain(*input) || (input->device() != device && !IsCpuScalar(*input))) return false;
  }

  call.DescribeInputs();
  metadef::InferContext context = call.Context();
  const metadef::OutputDesc& inferred = call.outputs[0];
  if (!def_.InferShape(context).ok() || context.warning != nullptr ||
      output.scalar_type() != ToTorch(inferred.dtype) || output.sizes() != SizesOf(inferred)) {
    return false;
  }
  CheckNoOverlap(output, call.tensors);
  const int input_count = call.AddOutputs(outputs);
  return LaunchKernel(
      {def_, context.compute_type, call.tensors, call.descs, input_count, call.attributes});
}

void HostOp::Launch(Arguments arguments, Outputs outputs) const {
  Call call(def_, arguments);
  call.DescribeInputs();
  metadef::InferContext context = call.Context();
  const int input_count = call.AddOutputs(outputs);
  if (def_.InferDataType(context).ok() &&
      LaunchKernel(
          {def_, context.compute_type, call.tensors, call.descs, input_count, call.attributes})) {
    return;
  }

  torch::jit::Stack stack;
  for (const Argument& argument : arguments) {
    stack.push_back(argument.tensor != nullptr ? *argument.tensor : argument.attribute);
  }
  for (const at::Tensor* output : outputs) stack.emplace_back(*output);
  RunOnCpu(FindOperator(out_name_), &stack);
}

}  // namespace opwright::runtime
