#include "ops/nn/nll_loss/op_host/nll_loss.h"

OPWRIGHT_DEFINE_OP(NllLossBackward, op) { opwright::ops::DefineNllLoss(op); }
