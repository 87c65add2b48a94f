#include "runtime/compiled/infer.h"

#include <c10/core/DefaultDtype.h>

#include "runtime/describe.h"

namespace opwright::runtime::compiled {
namespace {

using metadef::Dim;

class CheckedSymbols final : public metadef::SymbolTable {
 public:
  bool IsEqual(Dim, Dim) override { return false; }
  bool RequireEqual(Dim, Dim) override { return true; }
  Dim Apply(metadef::DimOp, Dim, Dim) override { return Dim::Unknown(); }
  std::string ToString(Dim symbol) override { return c10::str("symbol ", symbol.symbol_id()); }
};

}  // namespace

Inferred InferFirstOutput(const metadef::OpDef& op, const std::vector<Described>& inputs) {
  TORCH_CHECK_VALUE(inputs.size() < metadef::kMaxOperands, "it has too many inputs");
  std::vector<metadef::TensorDesc> descs(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& [dtype, sizes, strides, is_number] = inputs[i];
    descs[i].dtype = FromTorch(dtype);
    descs[i].shape = {sizes.data(), static_cast<int>(sizes.size())};
    descs[i].strides = strides.data();
    descs[i].is_number = is_number;
  }
  CheckedSymbols symbols;
  std::vector<metadef::OutputDesc> outputs(op.output_count());
  metadef::InferContext context = {
      .inputs = descs,
      .attributes = {},
      .outputs = outputs,
      .dims = metadef::DimAlgebra(&symbols),
      .default_float = FromTorch(c10::get_default_dtype_as_scalartype())};
  const metadef::Status status = op.Infer(context);
  TORCH_CHECK_VALUE(status.ok(), status.message());
  const metadef::OutputDesc& first = outputs[0];
  return {ToTorch(first.dtype),
          {first.shape.codes(), first.shape.codes() + first.shape.rank()},
          {first.layout.begin(), first.layout.end()}};
}

}  // namespace opwright::runtime::compiled
