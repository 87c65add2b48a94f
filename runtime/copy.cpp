// Copies to, from and on the device, and fills.
#include "runtime/copy.h"

#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/ScalarOps.h>
#include <ATen/ops/_local_scalar_dense_native.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include "runtime/describe.h"
#include "runtime/device.h"
#include "runtime/empty.h"
#include "runtime/fallback_count.h"
#include "runtime/host_memory.h"
#include "runtime/host_mirror.h"
#include "runtime/launch.h"

OPWRIGHT_DECLARE_OP(Cast);

namespace opwright::runtime {
namespace {

using metadef::CopyKind;

// On the host, this much is copied in less time than a kernel takes to launch.
constexpr size_t kSmallCopyBytes = 4 << 10;

bool IsOurs(const at::Tensor& tensor) { return tensor.device().type() == kDeviceType; }

bool HaveSameBytes(const at::Tensor& a, const at::Tensor& b) {
  if (a.dtype() != b.dtype() || a.is_conj() != b.is_conj() || a.is_neg() != b.is_neg())
    return false;
  if (a.sizes() != b.sizes() || !a.is_non_overlapping_and_dense()) return false;
  return (a.is_contiguous() && b.is_contiguous()) || a.strides() == b.strides();
}

void CopyBytes(const at::Tensor& to, const at::Tensor& from, bool non_blocking) {
  metadef::Target& target = TheTarget();
  const auto copy = [&](metadef::Stream stream, CopyKind kind) {
    target.Copy(stream, to.mutable_data_ptr(), from.const_data_ptr(), to.nbytes(), kind);
  };
  if (IsOurs(to) && IsOurs(from)) {
    const metadef::Stream writer = CurrentStream(to.get_device());
    const metadef::Stream reader = CurrentStream(from.get_device());
    if (writer != reader) target.Record(reader)->Block(writer);
    copy(writer, CopyKind::kDeviceToDevice);
    if (writer != reader) target.Record(writer)->Block(reader);
    return;
  }
  const at::Tensor& host = to.is_cpu() ? to : from;
  const metadef::Stream stream = CurrentStream((to.is_cpu() ? from : to).get_device());
  copy(stream, to.is_cpu() ? CopyKind::kDeviceToHost : CopyKind::kHostToDevice);
  // As on CUDA, only pinned memory is the caller's to leave alone until the copy is done.
  if (non_blocking && IsPinned(host.const_data_ptr())) {
    KeepAlive(stream, host.storage());
  } else {
    Synchronize(stream);
  }
}

void CopyOnCpu(const at::Tensor& to, const at::Tensor& from) {
  HostMirror mirror;
  const at::Tensor source = IsOurs(from) ? mirror.View(from) : from;
  (IsOurs(to) ? mirror.View(to, HostMirror::kOverwritten) : to).copy_(source);
  if (IsOurs(to)) mirror.WriteBack(to);
}

// Without the dimensions along which it repeats itself.
at::Tensor DistinctElements(const at::Tensor& tensor) {
  c10::DimVector sizes(tensor.sizes());
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (tensor.strides()[axis] == 0) sizes[axis] = std::min<int64_t>(sizes[axis], 1);
  }
  return tensor.as_strided(sizes, tensor.strides());
}

at::Tensor& Fill(at::Tensor& self, const at::Scalar& value) {
  const at::Tensor number = at::detail::scalar_tensor_static(value, self.scalar_type(), at::kCPU);
  const c10::DeviceGuard guard(self.device());
  if (!CopyByKernel(self, number)) {
    const CountedFallback counted({"aten::fill_", "Scalar"});
    CopyOnCpu(DistinctElements(self), number);
  }
  return self;
}

at::Tensor& Zero(at::Tensor& self) { return Fill(self, 0); }

at::Tensor& Copy(at::Tensor& self, const at::Tensor& source, bool non_blocking) {
  if (self.is_same(source)) return self;
  TORCH_CHECK(!self._is_zerotensor(),
              "ZeroTensors are immutable. Please materialize the tensor using `.clone()`.");
  TORCH_CHECK_NOT_IMPLEMENTED(!source.is_meta(), "Cannot copy out of meta tensor; no data!");
  if (self.sizes() != source.sizes()) {
    const auto sizes = at::infer_size_dimvector(self.sizes(), source.sizes());
    TORCH_CHECK(self.sizes() == sizes, "output with shape ", self.sizes(),
                " doesn't match the broadcast shape ", c10::IntArrayRef(sizes));
  }
  if (self.numel() == 0) return self;
  if (source._is_zerotensor()) return self.zero_();
  if (self.is_alias_of(source) && self.is_set_to(source) && self.dtype() == source.dtype() &&
      self.is_conj() == source.is_conj() && self.is_neg() == source.is_neg()) {
    return self;
  }
  at::assert_no_internal_overlap(self);
  at::assert_no_partial_overlap(self, source);

  const bool stays_on_device = self.device() == source.device();
  if (stays_on_device && self.nbytes() <= kSmallCopyBytes && TheTarget().IsHost() &&
      HaveSameBytes(self, source)) {
    CopyBytes(self, source, non_blocking);
    return self;
  }
  if (IsOurs(self) && (stays_on_device || (source.is_cpu() && source.dim() == 0)) &&
      CopyByKernel(self, source)) {
    return self;
  }
  const c10::DeviceGuard guard(IsOurs(self) ? self.device() : source.device());
  // The host's own copy has threads, which the target's need not.
  const bool is_known_pair = (IsOurs(self) || self.is_cpu()) && (IsOurs(source) || source.is_cpu());
  if (is_known_pair && HaveSameBytes(self, source) && (stays_on_device || !TheTarget().IsHost())) {
    CopyBytes(self, source, non_blocking);
    return self;
  }
  std::optional<CountedFallback> counted;
  if (stays_on_device) counted.emplace(c10::OperatorName("aten::copy_", ""));
  CopyOnCpu(self, source);
  return self;
}

at::Tensor& FillFromTensor(at::Tensor& self, const at::Tensor& value) {
  TORCH_CHECK(value.dim() == 0, "fill_ only supports 0-dimension value tensor but got tensor with ",
              value.dim(), " dimensions.");
  if (value.device() != self.device()) return self.fill_(value.item());
  at::Tensor distinct = DistinctElements(self);
  Copy(distinct, self.is_alias_of(value) ? value.clone() : value, /*non_blocking=*/false);
  return self;
}

// torch.where makes one for each Python number.
at::Tensor ScalarTensor(const at::Scalar& value, std::optional<at::ScalarType> dtype,
                        std::optional<at::Layout>, std::optional<at::Device> device,
                        std::optional<bool>) {
  at::Tensor result =
      Empty({}, {}, c10::TensorOptions().dtype(dtype).device(device.value_or(kDeviceType)));
  return Fill(result, value);
}

at::Scalar Item(const at::Tensor& self) {
  return at::native::_local_scalar_dense_cpu(HostMirror().View(self));
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("copy_", TORCH_FN(Copy));
  library.impl("fill_.Scalar", TORCH_FN(Fill));
  library.impl("fill_.Tensor", TORCH_FN(FillFromTensor));
  library.impl("zero_", TORCH_FN(Zero));
  library.impl("scalar_tensor", TORCH_FN(ScalarTensor));
  library.impl("_local_scalar_dense", TORCH_FN(Item));
}

}  // namespace

bool CopyByKernel(const at::Tensor& to, const at::Tensor& from) {
  static const metadef::OpDef& cast = op_host::Cast();
  const metadef::DataType type = FromTorch(to.scalar_type());
  if (metadef::KindOf(type) <= metadef::TypeKind::kFloat) {
    const at::Tensor* const operands[] = {&from, &to};
    TensorDescs descs;
    for (const at::Tensor* operand : operands) Describe(*operand, descs);
    return LaunchKernel({cast, type, operands, descs, /*input_count=*/1});
  }

  // Any other type is copied as integers.
  if (to.dtype() != from.dtype() || to.is_conj() || from.is_conj() || to.is_neg() || from.is_neg())
    return false;
  switch (to.itemsize()) {
    case 1:
      return CopyByKernel(to.view(at::kChar), from.view(at::kChar));
    case 2:
      return CopyByKernel(to.view(at::kShort), from.view(at::kShort));
    case 4:
      return CopyByKernel(to.view(at::kInt), from.view(at::kInt));
    case 8:
      return CopyByKernel(to.view(at::kLong), from.view(at::kLong));
    default:
      // As pairs, which a number from the host cannot be.
      return !from.is_cpu() &&
             CopyByKernel(to.unsqueeze(-1).view(at::kLong), from.unsqueeze(-1).view(at::kLong));
  }
}

}  // namespace opwright::runtime
