"""Math functions written over primitives, so that every target has them."""

import math
from dataclasses import dataclass

from opwright.ir.dtypes import DType
from opwright.ir.value import DefinitionError, Value, multiply_add, where


@dataclass(frozen=True)
class _Format:
    integer: DType
    mantissa_bits: int
    exponent_bias: int
    exp_degree: int


_FORMATS = {
    DType.FLOAT32: _Format(DType.INT32, mantissa_bits=23, exponent_bias=127, exp_degree=7),
    DType.FLOAT64: _Format(DType.INT64, mantissa_bits=52, exponent_bias=1023, exp_degree=13),
}

# ln 2 in two parts. The first is so short that its product with any exponent is exact.
_LN2_HIGH = 355 / 512
_LN2_LOW = -2.1219444005469058e-4


def exp(x: Value) -> Value:
    """Within 2 ULP over the whole range, denormal results included."""
    x = x.to(x.dtype.arithmetic_type)
    if x.dtype not in _FORMATS:
        raise DefinitionError(f"exp is not defined for {x.dtype}")
    form = _FORMATS[x.dtype]
    # Beyond the limit the result is 0 or infinity anyway. NaN passes through.
    limit = (form.exponent_bias + form.mantissa_bits + 2) * math.log(2)
    x = where(x > limit, limit, where(x < -limit, -limit, x))

    # x = n ln 2 + r. Adding `shifter` rounds to a whole number and leaves it in the low bits.
    shifter = math.ldexp(1.5, form.mantissa_bits)
    n = multiply_add(x, 1 / math.log(2), shifter) - shifter
    r = multiply_add(n, -_LN2_LOW, multiply_add(n, -_LN2_HIGH, x))
    series = multiply_add(
        r, 1 / math.factorial(form.exp_degree), 1 / math.factorial(form.exp_degree - 1)
    )
    for power in reversed(range(form.exp_degree - 1)):
        series = multiply_add(series, r, 1 / math.factorial(power))

    def power_of_two(exponent: Value) -> Value:
        biased = (exponent + (shifter + form.exponent_bias)).bitcast(form.integer)
        return (biased << form.mantissa_bits).bitcast(x.dtype)

    # In two steps, since 2^n alone may be out of range where the result is not.
    half = multiply_add(n, 0.5, shifter) - shifter
    return series * power_of_two(half) * power_of_two(n - half)


def sigmoid(x: Value) -> Value:
    return 1 / (1 + exp(-x))
