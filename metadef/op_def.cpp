#include "metadef/op_def.h"

#include <map>

namespace opwright::metadef {
namespace {

// Never destroyed: a device may still be running kernels while the process exits.
std::map<std::string, OpDef, std::less<>>& Registry() {
  static auto& registry = *new std::map<std::string, OpDef, std::less<>>;
  return registry;
}

}  // namespace

Status OpDef::InferDataType(InferContext& context) const {
  if (infer_data_type_ == nullptr) return Status::Error(name_, " has no rule for its dtype");
  return infer_data_type_(context);
}

Status OpDef::InferShape(InferContext& context) const {
  if (infer_shape_ == nullptr) return Status::Error(name_, " has no rule for its shape");
  for (const TensorDesc& input : context.inputs) {
    if (input.shape.rank() > kMaxRank) {
      return Status::Error("only tensors with up to ", kMaxRank, " dims are supported");
    }
  }
  OPWRIGHT_RETURN_IF_ERROR(InferDataType(context));
  return infer_shape_(context);
}

Status OpDef::Infer(InferContext& context) const {
  OPWRIGHT_RETURN_IF_ERROR(InferShape(context));
  return infer_layout_ == nullptr ? Status::Ok() : infer_layout_(context);
}

OpDef& RegisterOp(std::string_view name) {
  return Registry().try_emplace(std::string(name), name).first->second;
}

const OpDef* FindOp(std::string_view name) {
  const auto found = Registry().find(name);
  return found == Registry().end() ? nullptr : &found->second;
}

}  // namespace opwright::metadef
