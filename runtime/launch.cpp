#include "runtime/launch.h"

#include <ATen/ExpandUtils.h>
#include <c10/core/DynamicCast.h>
#include <c10/util/overflows.h>

#include <bit>
#include <cstring>

#include "runtime/allocator.h"
#include "runtime/copy.h"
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

bool IsOnDevice(const at::Tensor* tensor) {
  return tensor != nullptr && tensor->defined() && !tensor->is_cpu();
}

// Kernels convert between real types only.
bool CanConvert(DataType from, DataType to) {
  return from == to || from == DataType::kBool ||
         (KindOf(from) <= TypeKind::kFloat && KindOf(to) <= TypeKind::kFloat);
}

// In one step, as PyTorch does: through another type it would be rounded twice.
void StoreNumber(const void* source, DataType own_type, DataType type, Operand& operand) {
  const at::ScalarType own = ToTorch(own_type);
  operand.dtype = type;
  if (own_type == type) {
    std::memcpy(operand.number, source, SizeOf(type));
  } else if (KindOf(own_type) == TypeKind::kFloat) {
    c10::cast_and_store(ToTorch(type), operand.number, c10::fetch_and_cast<double>(own, source));
  } else if (own == at::kUInt64) {
    c10::cast_and_store(ToTorch(type), operand.number, c10::fetch_and_cast<uint64_t>(own, source));
  } else {
    c10::cast_and_store(ToTorch(type), operand.number, c10::fetch_and_cast<int64_t>(own, source));
  }
}

// Given such a Scalar, some of PyTorch's ops raise, some wrap it, and clamp ignores it.
bool Overflows(const TensorDesc& number, DataType type) {
  switch (ToTorch(type)) {
#define OPWRIGHT_CASE(Type, name)                                                    \
  case at::ScalarType::name:                                                         \
    return number.dtype == DataType::kFloat64 ? c10::overflows<Type>(number.value()) \
                                              : c10::overflows<Type>(number.bits);
    AT_FORALL_SCALAR_TYPES_AND2(Half, BFloat16, OPWRIGHT_CASE)
    OPWRIGHT_CASE(uint16_t, UInt16)
    OPWRIGHT_CASE(uint32_t, UInt32)
    OPWRIGHT_CASE(uint64_t, UInt64)
#undef OPWRIGHT_CASE
    default:
      return false;
  }
}

[[gnu::cold]] void Trace(const LaunchRequest& request, const Tiling& tiling,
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

// Gives each mapped operand a twin in device memory.
[[gnu::cold]] bool LaunchStaged(LaunchRequest request, Stream stream) {
  const std::span<const at::Tensor* const> originals = request.operands;
  at::Tensor twins[kMaxOperands];
  Tensors operands;
  for (int i = 0; i < std::ssize(originals); ++i) {
    if (IsOnDevice(originals[i]) && IsMapped(originals[i]->storage().data_ptr())) {
      const at::Tensor& original = *originals[i];
      twins[i] = Empty(original.sizes(), original.strides(), original.options());
      ++request.staged_operands;
      if (i < request.input_count) {
        TheTarget().Copy(stream, twins[i].mutable_data_ptr(), HostSideOf(original).const_data_ptr(),
                         SpanBytes(original), CopyKind::kHostToDevice);
      }
    }
    operands.push_back(twins[i].defined() ? &twins[i] : originals[i]);
  }
  request.operands = operands;
  if (!LaunchKernel(request)) return false;
  for (int i = request.input_count; i < std::ssize(originals); ++i) {
    if (twins[i].defined()) HostSideOf(*originals[i]).copy_(twins[i]);
  }
  return true;
}

// Gives each device operand that is not of the kernel's type a twin that is.
[[gnu::cold]] bool LaunchConverted(LaunchRequest request, const Kernel& kernel) {
  const std::span<const at::Tensor* const> originals = request.operands;
  at::Tensor twins[kMaxOperands];
  Tensors operands;
  TensorDescs descs;
  for (int i = 0; i < std::ssize(originals); ++i) {
    const at::ScalarType type = ToTorch(kernel.operand_types[i]);
    if (IsOnDevice(originals[i]) && originals[i]->scalar_type() != type) {
      const at::Tensor& original = *originals[i];
      const auto strides = at::infer_dense_strides(original.sizes(), original.strides());
      twins[i] = Empty(original.sizes(), strides, original.options().dtype(type));
      if (i < request.input_count && !CopyByKernel(twins[i], original)) return false;
    }
    operands.push_back(twins[i].defined() ? &twins[i] : originals[i]);
    twins[i].defined() ? Describe(twins[i], descs) : descs.push_back(request.descs[i]);
  }
  request.operands = operands;
  request.descs = descs;
  if (!LaunchKernel(request)) return false;
  for (int i = request.input_count; i < std::ssize(originals); ++i) {
    if (twins[i].defined()) originals[i]->copy_(twins[i]);
  }
  return true;
}

bool HasNothingToDo(const LaunchRequest& request) {
  for (const at::Tensor* output : request.operands.subspan(request.input_count)) {
    if (output->numel() != 0) return false;
  }
  return true;
}

}  // namespace

bool LaunchKernel(const LaunchRequest& request) {
  if (!request.op.kernels().Has(request.compute_type)) return false;
  if (HasNothingToDo(request)) return true;
  const Stream stream = CurrentStream(request.operands[request.input_count]->get_device());
  const std::span<TensorDesc> descs = request.descs;

  Operand operands[kMaxOperands];
  bool has_mapped = false;
  uint32_t numbers = 0;
  for (int i = 0; i < std::ssize(descs); ++i) {
    const DataType dtype = operands[i].dtype = descs[i].dtype;
    operands[i].address = nullptr;
    if (dtype == DataType::kUndefined) continue;
    if (!CanConvert(dtype, request.compute_type) || descs[i].shape.rank() > kMaxRank) return false;
    if (request.operands[i] == nullptr) {
      if (Overflows(descs[i], request.compute_type)) return false;
      numbers |= 1 << i;
      continue;
    }
    const c10::TensorImpl& tensor = *request.operands[i]->unsafeGetTensorImpl();
    if ((tensor.key_set().raw_repr() & kLazyBits.raw_repr()) != 0) return false;
    // Asking to write is what tells whoever has cached the contents.
    const c10::Storage& storage = tensor.unsafe_storage();
    const c10::DataPtr& data =
        i < request.input_count ? storage.data_ptr() : storage.mutable_data_ptr();
    if (data.device().is_cpu()) {
      numbers |= 1 << i;
    } else if (data.get() != nullptr) {
      has_mapped |= IsMapped(data);
      std::byte* address =
          static_cast<std::byte*>(data.get()) + tensor.storage_offset() * SizeOf(dtype);
      operands[i].address = address;
      descs[i].alignment = 1 << std::countr_zero(reinterpret_cast<uintptr_t>(address) | 64);
    } else {
      TORCH_CHECK(tensor.numel() == 0, request.op.name(),
                  ": a tensor has elements, but its storage has been freed");
    }
  }
  if (has_mapped && !request.op.supports_pcie_through()) return LaunchStaged(request, stream);

  Target& target = TheTarget();
  const Platform platform = target.GetPlatform(stream.device);
  TilingContext context(platform, descs, request.input_count, request.compute_type,
                        request.attributes, request.hints);
#if METADEF_VERSION_NUM >= 90200000
  context.SetPcieThroughFlag(has_mapped);
#endif
  Tiling tiling;
  TilingTemplates::Choice choice;
  const Status status = request.op.templates().Select(context, tiling, choice);
  TORCH_CHECK(status.ok(), request.op.name(), ": ", status.message());
  const Kernel* kernel = request.op.kernels().Find(request.compute_type, tiling.key,
                                                   context.inputs(), request.hints.mode);
  if (kernel == nullptr) return false;

  for (size_t i = 0; !kernel->converts_operands && i < descs.size(); ++i) {
    if (operands[i].address != nullptr && operands[i].dtype != kernel->operand_types[i]) {
      return LaunchConverted(request, *kernel);
    }
  }
  for (; numbers != 0; numbers &= numbers - 1) {
    const int i = std::countr_zero(numbers);
    const at::Tensor* tensor = request.operands[i];
    const void* source = tensor != nullptr ? tensor->const_data_ptr() : &descs[i].bits;
    StoreNumber(source, descs[i].dtype, kernel->operand_types[i], operands[i]);
  }
  if (kernel->workspace_bytes != nullptr) {
    tiling.workspace_bytes =
        std::max(tiling.workspace_bytes, kernel->workspace_bytes(*kernel, tiling));
  }
  // Freed on return, which is safe: only this stream's later work can get the same block.
  c10::DataPtr workspace;
  if (tiling.workspace_bytes > 0) workspace = TheAllocator().allocate(tiling.workspace_bytes);
  if (IsTracing()) Trace(request, tiling, choice, has_mapped);
  target.Launch(stream,
                {kernel, {operands, descs.size()}, request.input_count, &tiling, workspace.get()});
  return true;
}

}  // namespace opwright::runtime
