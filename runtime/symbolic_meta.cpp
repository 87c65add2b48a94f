#include "runtime/symbolic_meta.h"

#include <ATen/EmptyTensor.h>

#include <deque>

#include "runtime/call.h"

namespace opwright::runtime {
namespace {

using metadef::Dim;
using metadef::DimOp;

class SymIntTable final : public metadef::SymbolTable {
 public:
  Dim FromSymInt(const c10::SymInt& size) {
    if (const std::optional<int64_t> value = size.maybe_as_int()) return *value;
    symbols_.push_back(size);
    return Dim::Symbol(std::ssize(symbols_) - 1);
  }

  c10::SymInt ToSymInt(Dim dim) const {
    TORCH_CHECK(!dim.is_unknown(), "the size of an output is not known before the op runs");
    return dim.is_concrete() ? c10::SymInt(dim.code()) : symbols_[dim.symbol_id()];
  }

  bool IsEqual(Dim a, Dim b) override {
    return TORCH_GUARD_OR_FALSE(ToSymInt(a).sym_eq(ToSymInt(b)));
  }

  bool RequireEqual(Dim a, Dim b) override {
    return ToSymInt(a).sym_eq(ToSymInt(b)).expect_true(__FILE__, __LINE__);
  }

  Dim Apply(DimOp op, Dim a, Dim b) override {
    const c10::SymInt left = ToSymInt(a), right = ToSymInt(b);
    return FromSymInt(op == DimOp::kAdd        ? left + right
                      : op == DimOp::kSubtract ? left - right
                      : op == DimOp::kMultiply ? left * right
                                               : left / right);
  }

  std::string ToString(Dim symbol) override { return c10::str(ToSymInt(symbol)); }

 private:
  std::vector<c10::SymInt> symbols_;
};

// Numbers in the same order as the strides, which is all that a layout rule reads.
std::vector<int64_t> RankStrides(c10::SymIntArrayRef strides) {
  std::vector<int64_t> ranks;
  for (const c10::SymInt& stride : strides) {
    const auto is_below = [&](const c10::SymInt& other) {
      return TORCH_GUARD_OR_FALSE(other.sym_lt(stride));
    };
    ranks.push_back(
        TORCH_GUARD_OR_FALSE(stride.sym_eq(0)) ? 0 : 1 + std::ranges::count_if(strides, is_below));
  }
  return ranks;
}

std::vector<at::Tensor> InferOutputs(Call& call) {
  SymIntTable symbols;
  std::deque<std::vector<int64_t>> storage;
  for (int i = 0; i < call.tensors.size(); ++i) {
    const at::Tensor* tensor = call.tensors[i];
    if (tensor == nullptr || !IsSymbolic(*tensor)) continue;
    std::vector<int64_t>& codes = storage.emplace_back();
    for (const c10::SymInt& size : tensor->sym_sizes())
      codes.push_back(symbols.FromSymInt(size).code());
    call.descs[i] = {.dtype = FromTorch(tensor->scalar_type()),
                     .shape = {codes.data(), static_cast<int>(codes.size())},
                     .strides = storage.emplace_back(RankStrides(tensor->sym_strides())).data()};
  }

  call.context.dims = metadef::DimAlgebra(&symbols);
  const metadef::Status status = call.op.Infer(call.Described());
  TORCH_CHECK(status.ok(), call.op.name(), ": ", status.message());

  std::vector<at::Tensor> outputs;
  for (const metadef::OutputDesc& output : call.outputs) {
    std::vector<c10::SymInt> sizes;
    for (int axis = 0; axis < output.shape.rank(); ++axis)
      sizes.push_back(symbols.ToSymInt(output.shape[axis]));
    outputs.emplace_back(at::detail::empty_strided_symint_meta(
        sizes, DenseStrides<c10::SymInt>(sizes, output.layout), ToTorch(output.dtype)));
  }
  return outputs;
}

}  // namespace

std::vector<at::Tensor> InferOutputs(const metadef::OpDef& op, Arguments inputs,
                                     Attributes attributes) {
  Call call(op, inputs, attributes);
  return InferOutputs(call);
}

std::vector<at::Tensor> HostOp::SymbolicMeta(Arguments arguments) const {
  Call call(def_, arguments, Binding());
  return InferOutputs(call);
}

}  // namespace opwright::runtime
