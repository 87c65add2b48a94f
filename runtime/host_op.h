// What a generated wrapper calls for an entry with `op_host`.
#pragma once

#include <ATen/TensorMeta.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include <optional>
#include <string>
#include <vector>

#include "metadef/op_def.h"
#include "runtime/empty.h"

namespace opwright::runtime {

// One argument of a call. A tensor is borrowed; anything else is an attribute.
struct Argument {
  Argument(const at::Tensor& value) : tensor(&value) {}
  Argument(const std::optional<at::Tensor>& value) : tensor(value ? &*value : &kAbsent) {}
  template <class T>
  Argument(const T& value) : attribute(value) {}

  static const at::Tensor kAbsent;
  const at::Tensor* tensor = nullptr;
  c10::IValue attribute;
};

// A call's arguments in the order of the functional variant's schema.
using Arguments = c10::ArrayRef<Argument>;
using Outputs = c10::ArrayRef<const at::Tensor*>;

// Binds a PyTorch operator group to its host logic.
class HostOp {
 public:
  // The names are qualified, as in "aten::where.self" and "aten::where.self_out".
  HostOp(const metadef::OpDef& def, const char* functional_name, const char* out_name)
      : def_(def), functional_name_(functional_name), out_name_(out_name) {}

  // Stands in for an upstream meta: infers each output and hands it to
  // `op.set_output_raw_strided`. Checks devices and overlap as TensorIterator does, so
  // a 0-dim CPU tensor may join device tensors.
  void Meta(at::impl::MetaBase& op, Arguments arguments) const;

  // The Meta-key kernel: outputs without data, whose sizes may be symbolic.
  std::vector<at::Tensor> SymbolicMeta(Arguments arguments) const;

  // Tiles and launches into outputs that meta has sized. Where the target has no kernel for
  // the dtypes, the out variant runs on the CPU as a counted fallback.
  void Launch(Arguments arguments, Outputs outputs) const;

  // Launches at once if the outputs already have the inferred shapes and dtypes, so that meta would
  // have nothing to decide. False, with nothing done, for any other call.
  bool TryLaunch(Arguments arguments, Outputs outputs) const;

 private:
  [[noreturn]] void ThrowAsPyTorchWould(const std::string& problem, at::impl::MetaBase& op,
                                        Arguments arguments) const;

  const metadef::OpDef& def_;
  const char* functional_name_;
  const char* out_name_;
};

}  // namespace opwright::runtime
