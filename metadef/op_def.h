// An op's host logic, and the registry that holds it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "metadef/infer_context.h"
#include "metadef/kernel.h"
#include "metadef/status.h"
#include "metadef/tiling.h"
#include "version/metadef_version.h"

namespace opwright::metadef {

using InferRule = Status (*)(InferContext&);

// How an op takes the arguments of any schema.
struct Signature {
  // Every argument that is not an attribute is the next input, be it a tensor, a number or None.
  int input_count;
  // Each is the argument of that name, or None where the schema has none.
  std::vector<std::string> attribute_names;
};

class OpDef {
 public:
  explicit OpDef(std::string_view name) : name_(name) {}

  // One output unless set.
  void SetOutputCount(int count) { output_count_ = count; }
  void SetInferDataType(InferRule rule) { infer_data_type_ = rule; }
  void SetInferShape(InferRule rule) { infer_shape_ = rule; }
  // Outputs are contiguous unless set.
  void SetInferLayout(InferRule rule) { infer_layout_ = rule; }
  // Without one, tensors are inputs and all other arguments attributes, in the schema's order.
  void SetSignature(Signature signature) { signature_ = std::move(signature); }
#if METADEF_VERSION_NUM >= 90200000
  // Declares that the op's kernels can reach host memory in place, where its templates allow.
  void SetSupportPcieThrough() { supports_pcie_through_ = true; }
#endif

  const std::string& name() const { return name_; }
  int output_count() const { return output_count_; }
  const std::optional<Signature>& signature() const { return signature_; }
  bool infers_shape() const { return infer_shape_ != nullptr; }
  bool supports_pcie_through() const { return supports_pcie_through_; }
  TilingTemplates& templates() { return templates_; }
  const TilingTemplates& templates() const { return templates_; }
  KernelTable& kernels() { return kernels_; }
  const KernelTable& kernels() const { return kernels_; }

  // Runs the dtype rule alone.
  Status InferDataType(InferContext& context) const;
  // Runs the dtype and shape rules.
  Status InferShape(InferContext& context) const;
  // Runs all three rules.
  Status Infer(InferContext& context) const;

 private:
  std::string name_;
  int output_count_ = 1;
  std::optional<Signature> signature_;
  InferRule infer_data_type_ = nullptr;
  InferRule infer_shape_ = nullptr;
  InferRule infer_layout_ = nullptr;
  bool supports_pcie_through_ = false;
  TilingTemplates templates_;
  KernelTable kernels_;
};

// The op of that name, made on first mention. For registration, which ends when loading does.
OpDef& RegisterOp(std::string_view name);

// Null where nothing was registered under that name.
const OpDef* FindOp(std::string_view name);

}  // namespace opwright::metadef

// Declares `opwright::op_host::Name()`. It is hidden, so using an op that no source defines fails
// at link time rather than at import.
#define OPWRIGHT_DECLARE_OP(Name)                                         \
  namespace opwright::op_host {                                           \
  [[gnu::visibility("hidden")]] const ::opwright::metadef::OpDef& Name(); \
  }                                                                       \
  static_assert(true)

// Defines an op, at global scope. The body that follows fills in `op`, an OpDef.
#define OPWRIGHT_DEFINE_OP(Name, op)                                              \
  OPWRIGHT_DECLARE_OP(Name);                                                      \
  static void OpwrightDefine##Name(::opwright::metadef::OpDef&);                  \
  const ::opwright::metadef::OpDef& opwright::op_host::Name() {                   \
    return ::opwright::metadef::RegisterOp(#Name);                                \
  }                                                                               \
  OPWRIGHT_AT_LOAD(OpwrightDefine##Name(::opwright::metadef::RegisterOp(#Name))); \
  static void OpwrightDefine##Name(::opwright::metadef::OpDef& op)

#define OPWRIGHT_REGISTER_TILING(Name, architecture, priority, tiling_template)                   \
  OPWRIGHT_AT_LOAD(::opwright::metadef::RegisterOp(#Name).templates().Add(architecture, priority, \
                                                                          tiling_template))

#define OPWRIGHT_AT_LOAD(...)                                                          \
  [[maybe_unused]] static const bool OPWRIGHT_CONCAT(opwright_at_load_, __COUNTER__) = \
      ((__VA_ARGS__), true)
#define OPWRIGHT_CONCAT(a, b) OPWRIGHT_CONCAT_EXPANDED(a, b)
#define OPWRIGHT_CONCAT_EXPANDED(a, b) a##b
