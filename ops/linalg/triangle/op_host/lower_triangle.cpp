#include "ops/linalg/triangle/op_host/triangle.h"

OPWRIGHT_DEFINE_OP(LowerTriangle, op) { opwright::ops::DefineTriangle(op); }
