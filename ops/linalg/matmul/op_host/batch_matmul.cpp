#include "ops/linalg/matmul/op_host/matmul.h"

OPWRIGHT_DEFINE_OP(BatchMatmul, op) {
  opwright::ops::DefineMatmul(op, /*is_batched=*/true, /*adds=*/false);
}
