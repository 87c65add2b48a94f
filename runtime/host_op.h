// What a generated wrapper calls for an entry with `op_host`.
#pragma once

#include <ATen/TensorMeta.h>
#include <c10/util/CallOnce.h>

#include <atomic>
#include <vector>

#include "metadef/op_def.h"
#include "runtime/argument.h"
#include "runtime/empty.h"

namespace opwright::runtime {

struct Call;

// Who checks a group's arguments and sizes its outputs: PyTorch's meta, or the host logic.
enum class Meta { kUpstream, kOwn };

// Binds a PyTorch operator group to its host logic. Arguments are in the order of the functional
// variant's schema.
class HostOp {
 public:
  struct Attempt {
    bool is_done = false;
    uint64_t signature = 0;  // Of the arguments, where meta has yet to approve them.
  };

  // The names are qualified, as in "aten::where.self". The in-place one may be null.
  HostOp(const metadef::OpDef& def, Meta meta, const char* functional_name,
         const char* inplace_name, const char* out_name);

  // Every group that is bound to host logic, as the functional variant's name and that logic.
  static const std::vector<std::pair<const char*, const metadef::OpDef*>>& All();

  // These three finish a call if meta has nothing to decide: it has made just such an output for
  // such arguments before, and any given output is right already. They also finish, on the CPU,
  // what the host logic's own meta cannot take. Otherwise they do nothing.
  Attempt TryFunctional(Arguments arguments, at::Tensor* results) const;
  Attempt TryInPlace(Arguments arguments) const;
  Attempt TryOut(Arguments arguments, Outputs outputs) const;

  // Notes that upstream's meta has accepted the call, and made `output` for it.
  void Approve(const Attempt& attempt, const at::Tensor& output) const;

  // Stands in for an upstream meta: infers each output and hands it to
  // `op.set_output_raw_strided`. Checks devices and overlap as TensorIterator does, so
  // a 0-dim CPU tensor may join device tensors.
  void SetOutputs(at::impl::MetaBase& op, Arguments arguments) const;

  // The Meta-key kernel: outputs without data, whose sizes may be symbolic.
  std::vector<at::Tensor> SymbolicMeta(Arguments arguments) const;

  // Tiles and launches into outputs that meta has sized. Where the target has no kernel for
  // the dtypes, the out variant runs on the CPU as a counted fallback.
  void Launch(Arguments arguments, Outputs outputs) const;

 private:
  // For each argument, which attribute it is, or -1 for an input. Empty without a signature.
  c10::ArrayRef<int> Binding() const;
  Attempt TryGiven(Arguments arguments, Outputs outputs, bool is_inplace) const;
  bool IsBeyondOwnMeta(const Call& call, bool is_inferred) const;
  Attempt Screen(const Call& call, int variant, const at::Tensor& output) const;

  const metadef::OpDef& def_;
  const Meta meta_;
  const char* const functional_name_;
  const char* const inplace_name_;
  const char* const out_name_;
  mutable c10::once_flag is_bound_;
  mutable std::vector<int> binding_;
  mutable std::atomic<uint64_t> approved_[64] = {};
};

}  // namespace opwright::runtime
