#include "runtime/host_op.h"

#include <ATen/MemoryOverlap.h>

#include <string_view>

#include "runtime/call.h"
#include "runtime/device.h"
#include "runtime/fallback.h"

namespace opwright::runtime {
namespace {

enum Variant { kFunctional, kInPlace, kOut };

std::vector<std::pair<const char*, const metadef::OpDef*>>& Registry() {
  static std::vector<std::pair<const char*, const metadef::OpDef*>> registry;
  return registry;
}

// On the current device, and without names, lazy bits or anything else that a meta might act on.
bool IsPlain(const at::Tensor& tensor, c10::Device device) {
  using enum c10::DispatchKey;
  constexpr c10::DispatchKeySet kUsual(
      {CPU, PrivateUse1, AutogradPrivateUse1, ADInplaceOrView, AutocastCPU, AutocastPrivateUse1});
  return (tensor.key_set().raw_repr() & ~kUsual.raw_repr()) == 0 && tensor.numel() > 0 &&
         tensor.device() == device;
}

bool IsOrdinary(const Call& call) {
  const c10::Device device(kDeviceType, CurrentDevice());
  bool is_on_device = false;
  for (const at::Tensor* input : call.tensors) {
    if (input == nullptr || !input->defined()) continue;
    const bool is_number = input->is_cpu() && input->dim() == 0;
    if (!IsPlain(*input, is_number ? at::kCPU : device)) return false;
    is_on_device |= !is_number;
  }
  return is_on_device && call.context.warning == nullptr;
}

bool OverlapsItself(const at::Tensor& output) {
  return !output.is_contiguous() && at::has_internal_overlap(output) == at::MemOverlap::Yes;
}

// Whether `output` shares memory with an input that it is not.
bool MayOverlapInputs(const at::Tensor& output, const Call& call) {
  return std::ranges::any_of(call.tensors, [&](const at::Tensor* input) {
    return input != nullptr && input->defined() && !input->is_same(output) &&
           input->storage().is_alias_of(output.storage());
  });
}

class Hash {
 public:
  explicit Hash(uint64_t seed) : state_(seed) {}

  void Add(uint64_t word) {
    state_ = (state_ ^ word) * 0x9E3779B97F4A7C15;
    state_ ^= state_ >> 32;
  }
  void AddEach(c10::IntArrayRef words) {
    for (const int64_t word : words) Add(word);
  }
  // Contiguous tensors all count as alike.
  void AddLayout(const at::Tensor& tensor) {
    if (!tensor.is_contiguous()) AddEach(tensor.strides());
  }

  uint64_t get() const { return state_ | 1; }

 private:
  uint64_t state_;
};

// All that upstream's meta may go by, besides the shapes that inference checks.
uint64_t SignatureOf(const Call& call, int variant) {
  Hash hash(0);
  hash.Add(variant + 1);
  const at::Tensor* previous = nullptr;
  for (int i = 0; i < call.descs.size(); ++i) {
    const metadef::TensorDesc& input = call.descs[i];
    hash.Add(static_cast<uint8_t>(input.dtype) | input.is_number << 8 |
             (input.shape.rank() == 0) << 9);
    if (input.has_value) hash.Add(input.bits);
    if (input.shape.rank() == 0) continue;
    if (variant == kFunctional) hash.AddLayout(*call.tensors[i]);
    // Not every meta lets inputs broadcast.
    if (previous != nullptr) hash.Add(call.tensors[i]->sizes() == previous->sizes());
    previous = call.tensors[i];
  }
  for (const metadef::Attribute& attribute : call.attributes) {
    hash.Add(attribute.index());
    if (const auto* whole = std::get_if<int64_t>(&attribute)) hash.Add(*whole);
    if (const auto* flag = std::get_if<bool>(&attribute)) hash.Add(*flag);
    if (const auto* real = std::get_if<double>(&attribute))
      hash.Add(std::bit_cast<uint64_t>(*real));
    if (const auto* text = std::get_if<std::string>(&attribute))
      hash.Add(std::hash<std::string>()(*text));
    if (const auto* list = std::get_if<std::vector<int64_t>>(&attribute)) hash.AddEach(*list);
  }
  for (const metadef::OutputDesc& output : call.outputs)
    hash.Add(static_cast<uint8_t>(output.dtype));
  return hash.get();
}

// The arguments, together with what was made for them.
uint64_t HashVerdict(uint64_t signature, const at::Tensor& output) {
  Hash hash(signature);
  hash.Add(static_cast<uint8_t>(output.scalar_type()) << 1);
  hash.AddLayout(output);
  return hash.get();
}

torch::jit::Stack RunOnCpuByName(const char* name, Arguments arguments, Outputs outputs) {
  torch::jit::Stack stack;
  for (const Argument& argument : arguments) {
    const bool is_tensor = argument.tensor != nullptr && argument.tensor->defined();
    stack.push_back(is_tensor ? *argument.tensor : argument.attribute);
  }
  for (const at::Tensor* output : outputs) stack.emplace_back(*output);
  RunRefusedOnCpu(FindOperator(name), &stack);
  return stack;
}

}  // namespace

HostOp::HostOp(const metadef::OpDef& def, Meta meta, const char* functional_name,
               const char* inplace_name, const char* out_name)
    : def_(def),
      meta_(meta),
      functional_name_(functional_name),
      inplace_name_(inplace_name),
      out_name_(out_name) {
  Registry().emplace_back(functional_name, &def);
}

const std::vector<std::pair<const char*, const metadef::OpDef*>>& HostOp::All() {
  return Registry();
}

c10::ArrayRef<int> HostOp::Binding() const {
  c10::call_once(is_bound_, [this] {
    if (!def_.signature()) return;
    const auto& [input_count, names] = *def_.signature();
    const c10::OperatorHandle op = FindOperator(functional_name_);
    std::vector<int> binding;
    for (const c10::Argument& argument : op.schema().arguments()) {
      const auto name = std::ranges::find(names, argument.name());
      binding.push_back(name == names.end() ? -1 : static_cast<int>(name - names.begin()));
    }
    TORCH_CHECK(std::ranges::count(binding, -1) == input_count &&
                    std::ssize(op.schema().returns()) == def_.output_count(),
                def_.name(), ", with ", input_count, " inputs, the attributes [",
                c10::Join(", ", names), "] and ", def_.output_count(), " results, does not fit ",
                op.schema());
    binding_ = std::move(binding);
  });
  return binding_;
}

// One of PyTorch's ops gets its errors, and the dtypes that we lack, from the CPU.
bool HostOp::IsBeyondOwnMeta(const Call& call, bool is_inferred) const {
  return meta_ == Meta::kOwn && !(is_inferred && def_.kernels().Has(call.context.compute_type)) &&
         std::string_view(functional_name_).starts_with("aten::");
}

// Done, if the call may be launched without meta.
HostOp::Attempt HostOp::Screen(const Call& call, int variant, const at::Tensor& output) const {
  if (meta_ == Meta::kOwn) return {.is_done = true};
  const uint64_t signature = SignatureOf(call, variant), verdict = HashVerdict(signature, output);
  return {approved_[verdict >> 58].load(std::memory_order_relaxed) == verdict, signature};
}

void HostOp::Approve(const Attempt& attempt, const at::Tensor& output) const {
  if (attempt.signature == 0) return;
  const uint64_t verdict = HashVerdict(attempt.signature, output);
  approved_[verdict >> 58].store(verdict, std::memory_order_relaxed);
}

HostOp::Attempt HostOp::TryFunctional(Arguments arguments, at::Tensor* results) const {
  if (!def_.infers_shape()) return {};
  Call call(def_, arguments, Binding());
  const bool is_inferred = def_.Infer(call.Described()).ok();
  if (IsBeyondOwnMeta(call, is_inferred)) {
    std::ranges::transform(RunOnCpuByName(functional_name_, arguments, {}), results,
                           [](const c10::IValue& result) { return result.toTensor(); });
    return {.is_done = true};
  }
  if (!is_inferred || !IsOrdinary(call)) return {};
  const Tensors outputs = call.Allocate(results, {kDeviceType, CurrentDevice()});
  Attempt attempt = Screen(call, kFunctional, results[0]);
  attempt.is_done = attempt.is_done && call.Launch({outputs.begin(), outputs.end()});
  if (!attempt.is_done) std::fill_n(results, outputs.size(), at::Tensor());
  return attempt;
}

HostOp::Attempt HostOp::TryInPlace(Arguments arguments) const {
  return TryGiven(arguments, arguments[0].tensor, /*is_inplace=*/true);
}

HostOp::Attempt HostOp::TryOut(Arguments arguments, Outputs outputs) const {
  return TryGiven(arguments, outputs, /*is_inplace=*/false);
}

HostOp::Attempt HostOp::TryGiven(Arguments arguments, Outputs outputs, bool is_inplace) const {
  if (!def_.infers_shape()) return {};
  Call call(def_, arguments, Binding());
  call.SetGiven(outputs);
  bool is_inferred = def_.InferShape(call.Described()).ok(), is_ready = true;
  for (size_t i = 0; is_inferred && i < outputs.size(); ++i) {
    const at::Tensor& output = *outputs[i];
    is_inferred = output.scalar_type() == ToTorch(call.outputs[i].dtype) && !OverlapsItself(output);
    is_ready &= output.sizes() == call.SizesOf(i) &&
                IsPlain(output, {kDeviceType, CurrentDevice()}) &&
                !MayOverlapInputs(output, call) && (i == 0 || !output.is_alias_of(*outputs[0]));
  }
  if (IsBeyondOwnMeta(call, is_inferred)) {
    RunOnCpuByName(is_inplace ? inplace_name_ : out_name_, arguments,
                   is_inplace ? Outputs() : outputs);
    return {.is_done = true};
  }
  if (!is_inferred || !is_ready || !IsOrdinary(call)) return {};
  const Attempt attempt = Screen(call, is_inplace ? kInPlace : kOut, *outputs[0]);
  return attempt.is_done ? Attempt{call.Launch(outputs)} : attempt;
}

void HostOp::SetOutputs(at::impl::MetaBase& op, Arguments arguments) const {
  Call call(def_, arguments, Binding());
  Tensors given;
  for (int i = 0; i < call.outputs.size() && op.maybe_get_output(i).defined(); ++i) {
    given.push_back(&op.maybe_get_output(i));
  }
  call.SetGiven({given.begin(), given.end()});
  const c10::TensorOptions options(call.CommonDevice({given.begin(), given.end()}));
  const metadef::Status status = def_.Infer(call.Described());
  TORCH_CHECK(status.ok(), functional_name_, ": ", status.message());
  if (call.context.warning != nullptr) TORCH_WARN(call.context.warning);

  // Every check comes before the first resize, so that a refused call changes nothing.
  for (int i = 0; i < given.size(); ++i) {
    const at::Tensor& output = *given[i];
    const at::ScalarType dtype = ToTorch(call.outputs[i].dtype);
    TORCH_CHECK(output.scalar_type() == dtype, functional_name_, ": expected an output of dtype ",
                dtype, ", but got ", output.scalar_type());
    at::assert_no_internal_overlap(output);
    for (int earlier = 0; earlier < i; ++earlier) at::assert_no_overlap(output, *given[earlier]);
    for (const at::Tensor* input : call.tensors) {
      if (input == nullptr || !input->defined()) continue;
      at::assert_no_partial_overlap(output, *input);
      TORCH_CHECK(!output.is_same(*input) || output.sizes() == call.SizesOf(i),
                  "output with shape ", output.sizes(), " doesn't match the broadcast shape ",
                  call.SizesOf(i));
    }
  }
  for (int i = 0; i < call.outputs.size(); ++i) {
    op.set_output_raw_strided(i, call.SizesOf(i), call.StridesOf(i),
                              options.dtype(ToTorch(call.outputs[i].dtype)));
  }
}

void HostOp::Launch(Arguments arguments, Outputs outputs) const {
  Call call(def_, arguments, Binding());
  call.SetGiven(outputs);
  // Some of upstream's metas leave the checks of devices and outputs to the CPU's kernel.
  call.CommonDevice(outputs);
  bool is_sound = def_.InferDataType(call.Described()).ok();
  for (size_t i = 0; is_sound && i < outputs.size(); ++i) {
    const metadef::DataType type = FromTorch(outputs[i]->scalar_type());
    is_sound = KindOf(type) >= KindOf(call.outputs[i].dtype) && !OverlapsItself(*outputs[i]);
  }
  if (is_sound && call.Launch(outputs)) return;
  RunOnCpuByName(out_name_, arguments, outputs);
}

}  // namespace opwright::runtime
