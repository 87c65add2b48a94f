#include "ops/linalg/matmul/op_host/matmul.h"

OPWRIGHT_DEFINE_OP(AddMatmul, op) {
  opwright::ops::DefineMatmul(op, /*is_batched=*/false, /*adds=*/true);
}
