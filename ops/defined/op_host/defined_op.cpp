#include "ops/defined/op_host/defined_op.h"

#include <algorithm>

#include "ops/math/broadcast/op_host/broadcast_infer.h"
#include "ops/math/broadcast/op_host/broadcast_template.h"
#include "ops/math/reduce/op_host/reduction_template.h"

namespace opwright::ops {
namespace {

using namespace metadef;
using enum DataType;

// A row program's first attributes.
enum RowAttribute { kDim, kKeepdim, kDtype };

using Inputs = InlineVector<TensorDesc, kMaxOperands>;

int CountOf(const Role (&roles)[kMaxOperands]) {
  return static_cast<int>(std::ranges::find(roles, Role::kNone) - roles);
}

DataType TypeOf(Role role, DataType compute_type) {
  const bool is_narrow = compute_type == kFloat16 || compute_type == kBFloat16;
  if (role == Role::kWide || role == Role::kScalar) return is_narrow ? kFloat32 : compute_type;
  return role == Role::kCondition ? kBool : role == Role::kIndex ? kInt64 : compute_type;
}

// Checks each input against its role, and gathers those that decide the compute type.
Status SortInputs(const Traits& traits, const InferContext& context, Inputs& promoted) {
  for (size_t i = 0; i < context.inputs.size(); ++i) {
    const TensorDesc& input = context.inputs[i];
    const Role role = traits.inputs[i];
    if (input.dtype == kUndefined) {
      if (context.hints.fixed_inputs >> i & 1) continue;
      return Status::Error("input ", i, " is missing");
    }
    if (role == Role::kPromoted || role == Role::kUnrounded || role == Role::kAnyType) {
      promoted.push_back(input);
    } else if (role == Role::kCondition && input.dtype != kBool) {
      return Status::Error("input ", i, " must be bool, not ", input.dtype);
    } else if (role == Role::kScalar && input.shape.rank() > 0) {
      return Status::Error("input ", i, " must have no dimensions");
    }
  }
  return Status::Ok();
}

Status InferComputeType(const Traits& traits, Promotion promotion, DataType given,
                        InferContext& context) {
  Inputs promoted;
  OPWRIGHT_RETURN_IF_ERROR(SortInputs(traits, context, promoted));
  DataType& type = context.compute_type;
  if (promotion == Promotion::kToBool || promoted.empty()) {
    type = promotion == Promotion::kToBool ? kBool : context.default_float;
    return Status::Ok();
  }
  OPWRIGHT_RETURN_IF_ERROR(InferPromotedType(context, promoted));
  if (KindOf(type) < TypeKind::kFloat && promotion != Promotion::kCommon) {
    type = promotion == Promotion::kToFloat ? context.default_float : kInt64;
  }
  if (traits.form == Form::kElementwise) return Status::Ok();
  if (const auto* asked = std::get_if<int64_t>(&context.attributes[kDtype])) {
    type = static_cast<DataType>(*asked);
  } else if (promotion == Promotion::kToInt64 && given != kUndefined) {
    type = given;  // PyTorch sums in the type of `out`.
  } else if (KindOf(type) == TypeKind::kFloat && KindOf(given) == TypeKind::kFloat) {
    type = PromoteTypes(type, given);
  }
  return Status::Ok();
}

// Some of PyTorch's ops wrap such an operand, but clamp does not.
bool HasNegativeForUnsigned(const Traits& traits, const InferContext& context) {
  const DataType type = context.compute_type;
  if (type != kUInt8 && type != kUInt16 && type != kUInt32 && type != kUInt64) return false;
  for (size_t i = 0; i < context.inputs.size(); ++i) {
    const TensorDesc& input = context.inputs[i];
    if (traits.inputs[i] == Role::kPromoted && input.has_value && input.value() < 0) return true;
  }
  return false;
}

Status InferReducedAxes(const Traits& traits, InferContext& context) {
  int rank = 0;
  for (const TensorDesc& input : context.inputs) rank = std::max(rank, input.shape.rank());
  if (rank > kMaxRank) return Status::Error("it takes at most ", kMaxRank, " dimensions");
  const uint64_t all = rank == 0 ? 0 : ~uint64_t{0} >> (64 - rank);

  std::span<const int64_t> axes;
  const Attribute& dim = context.attributes[kDim];
  if (const auto* one = std::get_if<int64_t>(&dim)) axes = {one, 1};
  if (const auto* list = std::get_if<std::vector<int64_t>>(&dim)) axes = *list;
  const bool takes_all = axes.empty() && (traits.no_axes_means_all || Is(dim, nullptr));
  uint64_t mask = takes_all ? all : 0;
  // A tensor without dimensions passes for a vector.
  const int64_t bound = std::max(rank, 1);
  for (const int64_t axis : axes) {
    if (axis < -bound || axis >= bound) return Status::Error("dim ", axis, " is out of range");
    const uint64_t bit = uint64_t{1} << (axis < 0 ? axis + bound : axis);
    if (mask & bit) return Status::Error("dim ", axis, " is given twice");
    mask |= bit;
  }
  context.hints.reduced_axes = mask & all;
  return Status::Ok();
}

}  // namespace

bool Is(const Attribute& attribute, std::nullptr_t) {
  return std::holds_alternative<std::monostate>(attribute);
}

bool Is(const Attribute& attribute, double number) {
  if (const auto* flag = std::get_if<bool>(&attribute)) return *flag == number;
  const auto* whole = std::get_if<int64_t>(&attribute);
  return whole != nullptr && static_cast<double>(*whole) == number;
}

bool Is(const Attribute& attribute, const char* text) {
  const auto* string = std::get_if<std::string>(&attribute);
  return string != nullptr && *string == text;
}

Status InferDefinedTypes(const Traits& traits, InferContext& context) {
  const auto mode =
      std::ranges::find_if(traits.modes, [&](const Mode& m) { return m.applies(context); });
  if (mode == traits.modes.end())
    return Status::Error("an argument has a value that it does not take");
  context.hints = {.mode = static_cast<int>(mode - traits.modes.begin()),
                   .fixed_inputs = mode->fixed_inputs,
                   .cost = mode->cost};
  const DataType given = context.outputs[0].dtype;
  OPWRIGHT_RETURN_IF_ERROR(InferComputeType(traits, mode->promotion, given, context));
  const DataType type = context.compute_type;
  if (KindOf(type) == TypeKind::kOther || (traits.dtypes & BitOf(type)) == 0) {
    const bool wants_floats =
        (traits.dtypes & (BitOf(kInt64) | BitOf(kFloat32))) == BitOf(kFloat32);
    return Status::Error(wants_floats ? "expected floating-point inputs, but they promote to "
                                      : "it is not defined for ",
                         type);
  }
  if (HasNegativeForUnsigned(traits, context)) {
    return Status::Error(type, " cannot hold a negative number");
  }
  for (size_t i = 0; i < context.outputs.size(); ++i) {
    context.outputs[i].dtype = TypeOf(traits.outputs[i], type);
  }
  // A truth value can be stored in any real type.
  if (traits.outputs[0] == Role::kCondition && KindOf(given) <= TypeKind::kFloat) {
    context.outputs[0].dtype = given;
  }
  if (traits.form == Form::kElementwise) return Status::Ok();
  // Asked for a 16-bit result, a sum rounds its elements first. A mean does not.
  if (mode->promotion == Promotion::kCommon && context.inputs[0].dtype != type &&
      !Is(context.attributes[kDtype], nullptr)) {
    context.compute_type = TypeOf(Role::kWide, type);
  }
  return InferReducedAxes(traits, context);
}

Status InferDefinedShapes(const Traits& traits, InferContext& context) {
  OPWRIGHT_RETURN_IF_ERROR(InferBroadcastShape(context));
  const uint32_t row_outputs = traits.modes[context.hints.mode].row_outputs;
  const Shape& whole = context.outputs[0].shape;
  if (row_outputs == 0 || whole.rank() == kUnknownRank) return Status::Ok();

  const bool keeps_axes = Is(context.attributes[kKeepdim], 1.0);
  Shape per_row;
  for (int axis = 0; axis < whole.rank(); ++axis) {
    const bool is_reduced = context.hints.reduced_axes >> axis & 1;
    if (is_reduced && traits.needs_elements && whole[axis].code() == 0) {
      return Status::Error("dim ", axis, " is empty, and there is no result for that");
    }
    if (!is_reduced || keeps_axes) per_row.push_back(is_reduced ? Dim(1) : whole[axis]);
  }
  for (size_t i = 0; i < context.outputs.size(); ++i) {
    if (row_outputs >> i & 1) context.outputs[i].shape = per_row;
  }
  return Status::Ok();
}

Status InferDefinedLayouts(const Traits& traits, InferContext& context) {
  if (traits.is_contiguous || traits.form != Form::kElementwise) return Status::Ok();
  return InferLayoutLikeInputs(context);
}

void SetSignatureAndTiling(const Traits& traits, OpDef& op,
                           std::initializer_list<const char*> attribute_names) {
  op.SetSignature({CountOf(traits.inputs), {attribute_names.begin(), attribute_names.end()}});
  op.SetOutputCount(CountOf(traits.outputs));
  if (traits.form != Form::kElementwise) {
    const bool is_indexed = traits.form == Form::kIndexedRows;
    return op.templates().Add(kAnyArchitecture, kReductionPriority,
                              is_indexed ? kIndexedReductionTemplate : kReductionTemplate);
  }
  op.templates().Add(kAnyArchitecture, kBroadcastPriority, kBroadcastTemplate);
#if METADEF_VERSION_NUM >= 90200000
  // Each element is read once.
  op.SetSupportPcieThrough();
#endif
}

}  // namespace opwright::ops
