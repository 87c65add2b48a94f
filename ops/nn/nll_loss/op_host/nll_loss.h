// The negative log-likelihood of [N, C] or [C] scores. Both ops trust their targets.
//
//   NllLoss(scores, targets, weights?; reduction, ignored) -> (loss, total_weight)
//   NllLossBackward(scores, targets, weights?, grad, total_weight; reduction, ignored)
//
// They are launched into outputs that PyTorch's meta has sized.
#pragma once

#include "metadef/op_def.h"
#include "ops/linalg/common/operands.h"

namespace opwright::ops {

struct NllLossTiling {
  enum InputIndex { kScores, kTargets, kWeights, kGrad, kTotalWeight };
  enum Reduction : int64_t { kNone, kMean, kSum };  // PyTorch's values.

  int64_t rows, classes, ignored;
  Reduction reduction;
  bool has_weights;
  bool has_total;  // Whether total_weight is more than zero, as it is but for kNone over [N, C].
  StackStrides scores;  // Or, going backward, their gradient.
  int64_t target_stride, weight_stride;
  int64_t loss_stride;  // Or that of its gradient.
};

// The rule and the template, which the two ops share.
void DefineNllLoss(metadef::OpDef& op);

}  // namespace opwright::ops
