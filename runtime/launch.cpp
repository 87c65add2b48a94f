#include "runtime/launch.h"

#include <c10/core/DynamicCast.h>

#include <bit>
#include <cstring>

#include "runtime/allocator.h"
#include "runtime/describe.h"
#include "runtime/device.h"
#include "runtime/empty.h"
#include "runtime/host_memory.h"
#include "runtime/trace.h"

namespace opwright::runtime {
namespace {

using namespace metadef;

constexpr c10::DispatchKeySet kLazyBits({c10::DispatchKey::Conjugate, c10::DispatchKey::Negative,
                                         c10::DispatchKey::ZeroTensor});

struct Request {
  const OpDef& op;
  DataType compute_type;
  std::span<const at::Tensor* const> operands;
  int input_count;
  std::span<const Attribute> attributes;
  int staged_operands = 0;
};

bool IsOnDevice(const at::Tensor& tensor) { return tensor.defined() && !tensor.is_cpu(); }

// Kernels convert between real types only.
bool CanConvert(DataType from, DataType to) {
  return from == to || (KindOf(from) <= TypeKind::kFloat && KindOf(to) <= TypeKind::kFloat);
}

// In one step, as PyTorch does: through another type it would be rounded twice.
void StoreNumber(const at::Tensor& number, DataType type, Operand& operand) {
  const void* source = number.const_data_ptr();
  const at::ScalarType own = number.scalar_type();
  operand.dtype = type;
  if (own == ToTorch(type)) {
    std::memcpy(operand.number, source, number.itemsize());
  } else if (c10::isFloatingType(own)) {
    c10::cast_and_store(ToTorch(type), operand.number, c10::fetch_and_cast<double>(own, source));
  } else if (own == at::kUInt64) {
    c10::cast_and_store(ToTorch(type), operand.number, c10::fetch_and_cast<uint64_t>(own, source));
  } else {
    c10::cast_and_store(ToTorch(type), operand.number, c10::fetch_and_cast<int64_t>(own, source));
  }
}

[[gnu::cold]] void Trace(const Request& request, const Tiling& tiling,
                         const TilingTemplates::Choice& choice, bool pcie_through) {
  TraceEntry entry = {.op = request.op.name(),
                      .template_name = choice.chosen->name,
                      .tiling_key = tiling.key,
                      .block_count = tiling.block_count,
                      .workspace_bytes = tiling.workspace_bytes,
                      .pcie_through = pcie_through,
                      .staged_operands = request.staged_operands};
  if (choice.chosen->describe != nullptr) entry.tiling_data = choice.chosen->describe(tiling);
  for (const auto& refusal : choice.refusals) {
    entry.declined.emplace_back(refusal.template_name, refusal.reason);
  }
  AddToTrace(std::move(entry));
}

bool Launch(const Request& request);

// Gives each mapped operand a twin in device memory.
[[gnu::cold]] bool LaunchStaged(Request request, Stream stream) {
  const std::span<const at::Tensor* const> originals = request.operands;
  at::Tensor twins[kMaxOperands];
  Tensors operands;
  for (int i = 0; i < std::ssize(originals); ++i) {
    const at::Tensor& original = *originals[i];
    if (IsOnDevice(original) && IsMapped(original)) {
      twins[i] = Empty(original.sizes(), original.strides(), original.options());
      ++request.staged_operands;
      if (i < request.input_count) {
        TheTarget().Copy(stream, twins[i].mutable_data_ptr(), HostSideOf(original).const_data_ptr(),
                         SpanBytes(original), CopyKind::kHostToDevice);
      }
    }
    operands.push_back(twins[i].defined() ? &twins[i] : &original);
  }
  request.operands = operands;
  if (!Launch(request)) return false;
  for (int i = request.input_count; i < std::ssize(originals); ++i) {
    if (twins[i].defined()) HostSideOf(*originals[i]).copy_(twins[i]);
  }
  return true;
}

bool Launch(const Request& request) {
  const at::Tensor& first_output = *request.operands[request.input_count];
  const Stream stream = CurrentStream(first_output.get_device());
  const int count = static_cast<int>(request.operands.size());

  TensorDescs descs;
  InlineVector<Operand, kMaxOperands> operands;
  for (int i = 0; i < count; ++i) {
    descs.push_back(Describe(*request.operands[i]));
    operands.grow().address = nullptr;
    operands[i].dtype = descs[i].dtype;
  }
  bool has_mapped = false;
  // Outputs first: asking to write may move memory that an input shares.
  for (int i = count - 1; i >= 0; --i) {
    const at::Tensor& tensor = *request.operands[i];
    if (!tensor.defined()) continue;
    if (!CanConvert(descs[i].dtype, request.compute_type) && descs[i].dtype != DataType::kBool)
      return false;
    if (tensor.key_set().has_any(kLazyBits) || descs[i].shape.rank() > kMaxRank) return false;
    if (tensor.is_cpu()) continue;
    has_mapped |= IsMapped(tensor);
    operands[i].address = i < request.input_count ? const_cast<void*>(tensor.const_data_ptr())
                                                  : tensor.mutable_data_ptr();
    TORCH_CHECK(operands[i].address != nullptr || tensor.numel() == 0, request.op.name(),
                ": a tensor has elements, but its storage has been freed");
    descs[i].alignment =
        1 << std::countr_zero(reinterpret_cast<uintptr_t>(operands[i].address) | 64);
  }
  if (has_mapped && !request.op.supports_pcie_through()) return LaunchStaged(request, stream);

  Target& target = TheTarget();
  const Platform platform = target.GetPlatform(stream.device);
  TilingContext context(platform, descs, request.input_count, request.compute_type,
                        request.attributes);
#if METADEF_VERSION_NUM >= 90200000
  context.SetPcieThroughFlag(has_mapped);
#endif
  Tiling tiling;
  TilingTemplates::Choice choice;
  const Status status = request.op.templates().Select(context, tiling, choice);
  TORCH_CHECK(status.ok(), request.op.name(), ": ", status.message());
  const Kernel* kernel =
      request.op.kernels().Find(request.compute_type, tiling.key, context.inputs());
  if (kernel == nullptr) return false;

  for (int i = 0; i < request.input_count; ++i) {
    const at::Tensor& input = *request.operands[i];
    if (input.defined() && input.is_cpu())
      StoreNumber(input, kernel->operand_types[i], operands[i]);
  }
  // Freed on return, which is safe: only this stream's later work can get the same block.
  c10::DataPtr workspace;
  if (tiling.workspace_bytes > 0) workspace = TheAllocator().allocate(tiling.workspace_bytes);
  if (IsTracing()) Trace(request, tiling, choice, has_mapped);
  target.Launch(stream, {kernel, operands, request.input_count, &tiling, workspace.get()});
  return true;
}

}  // namespace

bool LaunchKernel(const OpDef& op, DataType compute_type,
                  std::span<const at::Tensor* const> operands, int input_count,
                  std::span<const Attribute> attributes) {
  if (!op.kernels().Has(compute_type)) return false;
  const auto is_empty = [](const at::Tensor* output) { return output->numel() == 0; };
  if (std::ranges::all_of(operands.subspan(input_count), is_empty)) return true;
  return Launch({op, compute_type, operands, input_count, attributes});
}

}  // namespace opwright::runtime
