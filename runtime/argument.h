#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include <optional>

#include "metadef/tensor_desc.h"

namespace opwright::runtime {

// One argument of a call. A tensor is borrowed; anything else is boxed.
struct Argument {
  Argument(const at::Tensor& value) : tensor(&value) {}
  Argument(const std::optional<at::Tensor>& value) : tensor(value ? &*value : &kAbsent) {}
  template <class T>
  Argument(const T& value) : attribute(value) {}

  static const at::Tensor kAbsent;
  const at::Tensor* tensor = nullptr;
  c10::IValue attribute;
};

using Arguments = c10::ArrayRef<Argument>;
using Attributes = c10::ArrayRef<metadef::Attribute>;
using Outputs = c10::ArrayRef<const at::Tensor*>;

}  // namespace opwright::runtime
