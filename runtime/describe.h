// PyTorch's values as host logic sees them.
#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/DefaultDtype.h>

#include "metadef/infer_context.h"
#include "runtime/host_op.h"

namespace opwright::runtime {

inline metadef::DataType FromTorch(at::ScalarType type) {
  return static_cast<metadef::DataType>(type);
}
inline at::ScalarType ToTorch(metadef::DataType type) { return static_cast<at::ScalarType>(type); }

static_assert(static_cast<int>(metadef::DataType::kBFloat16) == static_cast<int>(at::kBFloat16) &&
              static_cast<int>(metadef::DataType::kUInt64) == static_cast<int>(at::kUInt64));

using Tensors = metadef::InlineVector<const at::Tensor*, metadef::kMaxOperands>;
using TensorDescs = metadef::InlineVector<metadef::TensorDesc, metadef::kMaxOperands>;

// Appends a description that borrows the tensor's sizes and strides, which must be concrete.
inline void Describe(const at::Tensor& tensor, TensorDescs& descs) {
  metadef::TensorDesc& desc = *new (&descs.grow()) metadef::TensorDesc;
  if (!tensor.defined()) return;
  const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  const c10::IntArrayRef sizes = impl.sizes();
  desc.dtype = FromTorch(impl.dtype().toScalarType());
  desc.shape = {sizes.data(), static_cast<int>(sizes.size())};
  desc.strides = impl.strides().data();
  desc.is_number = impl.is_wrapped_number();
}

metadef::Attribute ToAttribute(const c10::IValue& value);

// A call's arguments, sorted into tensors and attributes, with room for what is inferred.
struct Call {
  [[gnu::always_inline]] Call(const metadef::OpDef& op, Arguments arguments) {
    for (const Argument& argument : arguments) {
      if (argument.tensor != nullptr) {
        tensors.push_back(argument.tensor);
      } else {
        attributes.push_back(ToAttribute(argument.attribute));
      }
    }
    for (int i = 0; i < op.output_count(); ++i) new (&outputs.grow()) metadef::OutputDesc;
  }

  metadef::InferContext Context(metadef::SymbolTable* symbols = nullptr) {
    return {.inputs = descs,
            .attributes = attributes,
            .outputs = outputs,
            .dims = metadef::DimAlgebra(symbols),
            .default_float = FromTorch(c10::get_default_dtype_as_scalartype())};
  }

  [[gnu::always_inline]] void DescribeInputs() {
    for (const at::Tensor* tensor : tensors) Describe(*tensor, descs);
  }

  // Returns the number of inputs.
  int AddOutputs(Outputs given) {
    const int input_count = tensors.size();
    for (const at::Tensor* output : given) {
      tensors.push_back(output);
      Describe(*output, descs);
    }
    return input_count;
  }

  Tensors tensors;
  TensorDescs descs;
  std::vector<metadef::Attribute> attributes;
  metadef::InlineVector<metadef::OutputDesc, metadef::kMaxOperands> outputs;
};

// The strides of a dense tensor in that layout.
template <class Size>
c10::SmallVector<Size, 6> DenseStrides(c10::ArrayRef<Size> sizes,
                                       const metadef::AxisOrder& layout) {
  const int rank = static_cast<int>(sizes.size());
  c10::SmallVector<Size, 6> strides(rank);
  Size stride = 1;
  for (int position = 0; position < rank; ++position) {
    const int axis = layout.empty() ? rank - 1 - position : layout[position];
    strides[axis] = stride;
    if constexpr (std::is_integral_v<Size>) {
      stride *= std::max<Size>(sizes[axis], 1);
    } else {
      stride *= sizes[axis].max(1);
    }
  }
  return strides;
}

}  // namespace opwright::runtime
