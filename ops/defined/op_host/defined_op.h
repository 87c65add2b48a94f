// Host logic made from a definition's traits, which opwright/emit/host_logic.py writes out.
#pragma once

#include <initializer_list>
#include <limits>

#include "metadef/op_def.h"

namespace opwright::ops {

// These two are as in opwright/ir. kNone ends a list.
enum class Role : int8_t {
  kNone,
  kPromoted,
  kUnrounded,
  kCondition,
  kAnyType,
  kScalar,
  kWide,
  kIndex
};
enum class Promotion : int8_t { kCommon, kToFloat, kToInt64, kToBool };

enum class Form : int8_t { kElementwise, kRows, kIndexedRows };

struct Mode {
  bool (*applies)(const metadef::InferContext&);
  Promotion promotion;
  uint32_t fixed_inputs;
  uint32_t row_outputs;  // Bit i: output i has one element a row.
  int cost;
};

struct Traits {
  Role inputs[metadef::kMaxOperands];
  Role outputs[metadef::kMaxOperands];
  std::span<const Mode> modes;
  uint32_t dtypes;  // The compute types, by BitOf.
  Form form;
  bool is_contiguous;
  bool needs_elements;
  bool no_axes_means_all;
};

constexpr uint32_t BitOf(metadef::DataType type) { return uint32_t{1} << static_cast<int>(type); }

// What a mode asks of an argument.
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline bool Is(const metadef::TensorDesc& input, std::nullptr_t) {
  return input.dtype == metadef::DataType::kUndefined;
}
inline bool Is(const metadef::TensorDesc& input, double number) {
  return input.has_value && input.value() == number;
}
bool Is(const metadef::Attribute& attribute, std::nullptr_t);
bool Is(const metadef::Attribute& attribute, double number);
bool Is(const metadef::Attribute& attribute, const char* text);

metadef::Status InferDefinedTypes(const Traits& traits, metadef::InferContext& context);
metadef::Status InferDefinedShapes(const Traits& traits, metadef::InferContext& context);
metadef::Status InferDefinedLayouts(const Traits& traits, metadef::InferContext& context);
void SetSignatureAndTiling(const Traits& traits, metadef::OpDef& op,
                           std::initializer_list<const char*> attribute_names);

template <const Traits& kTraits>
void Define(metadef::OpDef& op, std::initializer_list<const char*> attribute_names) {
  op.SetInferDataType([](metadef::InferContext& call) { return InferDefinedTypes(kTraits, call); });
  op.SetInferShape([](metadef::InferContext& call) { return InferDefinedShapes(kTraits, call); });
  op.SetInferLayout([](metadef::InferContext& call) { return InferDefinedLayouts(kTraits, call); });
  SetSignatureAndTiling(kTraits, op, attribute_names);
}

}  // namespace opwright::ops
