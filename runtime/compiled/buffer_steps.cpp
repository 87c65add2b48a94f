#include "runtime/compiled/buffer_steps.h"

#include "runtime/device.h"
#include "runtime/empty.h"
#include "runtime/host_memory.h"

namespace opwright::runtime::compiled {
namespace {

at::Tensor ViewOf(const at::Tensor& base, const Geometry& geometry, const Frame& frame) {
  const auto& [sizes, strides, offset] = geometry;
  at::Tensor view = at::detail::make_tensor<c10::TensorImpl>(
      c10::Storage(base.storage()), c10::DispatchKeySet(c10::DispatchKey::PrivateUse1),
      base.dtype());
  view.unsafeGetTensorImpl()->set_sizes_and_strides(frame.ReadSizes(sizes),
                                                    frame.ReadSizes(strides),
                                                    base.storage_offset() + frame.sizes[offset]);
  return view;
}

bool CanDonate(const at::Tensor& tensor) {
  return tensor.use_count() == 1 && tensor.storage().use_count() == 1 &&
         tensor.storage_offset() == 0 && !IsMapped(tensor.storage().data_ptr());
}

bool HasStrides(const at::Tensor& tensor, c10::IntArrayRef strides) {
  for (int axis = 0; axis < tensor.dim(); ++axis) {
    if (tensor.size(axis) > 1 && tensor.stride(axis) != strides[axis]) return tensor.numel() == 0;
  }
  return true;
}

at::Tensor CopyWithStrides(at::Tensor source, c10::IntArrayRef strides, at::ScalarType dtype) {
  const at::Tensor copy = Empty(source.sizes(), strides, source.options().dtype(dtype));
  // An axis that repeats one element is written once.
  at::Tensor distinct = copy;
  for (int axis = 0; axis < copy.dim(); ++axis) {
    if (strides[axis] != 0 || copy.size(axis) == 0) continue;
    distinct = distinct.narrow(axis, 0, 1);
    source = source.narrow(axis, 0, 1);
  }
  distinct.copy_(source);
  return copy;
}

}  // namespace

at::Tensor Resolve(const Frame& frame, const Access& access) {
  const auto& [slot, geometry] = access;
  return geometry ? ViewOf(frame.ReadTensor(slot), *geometry, frame) : frame.ReadTensor(slot);
}

Step MakeView(Slot result, Access access) {
  return [=](Frame& frame) { frame.registers[result] = Resolve(frame, access); };
}

Step Allocate(Slot result, Geometry geometry, at::ScalarType dtype, c10::Device device,
              std::optional<Slot> donor) {
  return [=, options = c10::TensorOptions(dtype).device(device)](Frame& frame) {
    const auto& [sizes, strides, offset] = geometry;
    frame.registers[result] =
        donor && CanDonate(frame.ReadTensor(*donor))
            ? ViewOf(frame.ReadTensor(*donor), geometry, frame)
            : Empty(frame.ReadSizes(sizes), frame.ReadSizes(strides), options);
  };
}

Step Conform(Slot tensor, Geometry geometry, at::ScalarType dtype) {
  return [=](Frame& frame) {
    const at::Tensor& given = frame.ReadTensor(tensor);
    const c10::DimVector sizes = frame.ReadSizes(std::get<0>(geometry));
    const c10::DimVector strides = frame.ReadSizes(std::get<1>(geometry));
    TORCH_CHECK(given.device().type() == kDeviceType && given.sizes().equals(sizes),
                "the graph was traced for a tensor of shape ", c10::IntArrayRef(sizes), " on ",
                kDeviceType, ", but got ", given.sizes(), " on ", given.device());
    if (given.scalar_type() != dtype || !HasStrides(given, strides) || given.is_neg() ||
        given.is_conj() || given._is_zerotensor()) {
      frame.registers[tensor] = CopyWithStrides(given, strides, dtype);
    }
  };
}

Step Release(std::vector<Slot> registers) {
  return [=](Frame& frame) {
    for (const Slot slot : registers) frame.registers[slot] = c10::IValue();
  };
}

}  // namespace opwright::runtime::compiled
