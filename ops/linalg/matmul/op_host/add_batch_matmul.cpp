#include "ops/linalg/matmul/op_host/matmul.h"

OPWRIGHT_DEFINE_OP(AddBatchMatmul, op) {
  opwright::ops::DefineMatmul(op, /*is_batched=*/true, /*adds=*/true);
}
