// Which device code serves which dtypes. A call with any others falls back.
#include "metadef/op_def.h"
#include "target/driver.h"

using namespace opwright::metadef;
using enum DataType;

extern "C" DriverKernel vector_mul_float32;

OPWRIGHT_AT_LOAD(RegisterOp("VectorMul")
                     .kernels()
                     .Add({
                         .compute_type = kFloat32,
                         .first_key = 0,
                         .last_key = 0,
                         .operand_types = {kFloat32, kFloat32, kFloat32},
                         .handle = reinterpret_cast<const void*>(vector_mul_float32),
                     }));
