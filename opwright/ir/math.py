"""Math functions for definitions. They take 16-bit floats as float32."""

import math

from opwright.ir import polynomials
from opwright.ir.dtypes import DType, Kind
from opwright.ir.value import DefinitionError, Number, Primitive, Value, apply, constant, where

LIBRARY_FUNCTIONS = {
    **dict.fromkeys(("acos", "asin", "atan", "cos", "cosh"), 1),
    **dict.fromkeys(("sin", "sinh", "tan", "tanh", "erf", "erfc", "lgamma", "expm1"), 1),
    **dict.fromkeys(("log", "log10", "log1p", "log2"), 1),
    **dict.fromkeys(("atan2", "fmod", "hypot", "pow"), 2),
}
"""What a target's math library supplies, with the number of arguments."""


def call(function: str, *arguments: Value | Number) -> Value:
    """One of LIBRARY_FUNCTIONS, with the meaning that it has in C."""
    if LIBRARY_FUNCTIONS.get(function) != len(arguments):
        raise DefinitionError(f"the math library has no {function} of {len(arguments)} arguments")
    return apply(Primitive.LIBRARY, *arguments, function=function)


def is_nan(x: Value) -> Value:
    return x.differs_from(x)


def maximum(a: Value, b: Value | Number) -> Value:
    """NaN if either is, and `a` if they are equal."""
    return _keep_nan(b, where(b > a, b, a))


def minimum(a: Value, b: Value | Number) -> Value:
    """NaN if either is, and `a` if they are equal."""
    return _keep_nan(b, where(b < a, b, a))


def bits_of(x: Value) -> Value:
    """A float's bits as a signed integer, which has the float's sign."""
    return x.bitcast({2: DType.INT16, 4: DType.INT32, 8: DType.INT64}[x.dtype.size])


def copysign(size: Value, sign: Value) -> Value:
    if size.dtype is not sign.dtype:
        size, sign = size.widened(), sign.widened()
    bits = bits_of(size)
    return (bits & bits.dtype.highest | bits_of(sign) & bits.dtype.lowest).bitcast(size.dtype)


def sqrt(x: Value) -> Value:
    return apply(Primitive.SQRT, x)


def floor(x: Value) -> Value:
    return apply(Primitive.FLOOR, x) if x.is_float else x


def ceil(x: Value) -> Value:
    return apply(Primitive.CEIL, x) if x.is_float else x


def trunc(x: Value) -> Value:
    return apply(Primitive.TRUNC, x) if x.is_float else x


def round_to_even(x: Value) -> Value:
    return apply(Primitive.ROUND, x) if x.is_float else x


def power(base: Value, exponent: Value) -> Value:
    """An integer to a negative power is truncated, with 0 for a base of 0."""
    if base.is_float:
        return call("pow", base, exponent)
    if base.dtype.kind is Kind.UNSIGNED:
        return apply(Primitive.POWER, base, exponent)
    is_negative = exponent < 0
    raised = apply(Primitive.POWER, base, where(is_negative, exponent & 1, exponent))
    return where(is_negative & abs(base).differs_from(1), 0, raised)


def exp(x: Value) -> Value:
    if not x.is_float:
        raise DefinitionError(f"exp is not defined for {x.dtype}")
    return polynomials.exp(x.widened())


def exp2(x: Value) -> Value:
    return polynomials.exp2(x.widened())


def expm1(x: Value) -> Value:
    return polynomials.expm1(x.widened()) if _is_single(x) else call("expm1", x)


def log(x: Value) -> Value:
    return polynomials.log(x.widened()) if _is_single(x) else call("log", x)


def log2(x: Value) -> Value:
    return polynomials.log(x.widened(), 2) if _is_single(x) else call("log2", x)


def log10(x: Value) -> Value:
    return polynomials.log(x.widened(), 10) if _is_single(x) else call("log10", x)


def log1p(x: Value) -> Value:
    return polynomials.log1p(x.widened()) if _is_single(x) else call("log1p", x)


def tanh(x: Value) -> Value:
    return polynomials.tanh(x.widened()) if _is_single(x) else call("tanh", x)


def erf(x: Value) -> Value:
    return polynomials.erf(x.widened()) if _is_single(x) else call("erf", x)


def sin(x: Value) -> Value:
    return _of_angle("sin", x.widened())


def cos(x: Value) -> Value:
    return _of_angle("cos", x.widened())


def fmod(x: Value, y: Value) -> Value:
    if not _is_single(x):
        return call("fmod", x, y)
    # In float64, every step is exact while the quotient has at most 29 bits.
    a, b = x.to(DType.FLOAT64), y.to(DType.FLOAT64)
    whole = trunc(a / b)
    is_easy = (abs(whole) < 2**29) & (abs(b) < math.inf)
    left = _call_where(~is_easy, a - whole * b, "fmod", a, b)
    return copysign(left.to(DType.FLOAT32), x)


def sigmoid(x: Value) -> Value:
    """In float32, within 4 ULP where the result is not denormal."""
    return 1 / (1 + exp(-x))


def _of_angle(function: str, x: Value) -> Value:
    if not _is_single(x):
        return call(function, x)
    near = getattr(polynomials, function)(x)
    return _call_where(abs(x) > polynomials.LARGEST_ANGLE, near, function, x)


def _call_where(is_needed: Value, otherwise: Value, function: str, *arguments: Value) -> Value:
    operands = (is_needed, otherwise, *arguments)
    return Value(Primitive.RARELY_LIBRARY, otherwise.dtype, operands, function=function)


def _is_single(x: Value) -> bool:
    return x.dtype.arithmetic_type is DType.FLOAT32


def _keep_nan(x: Value | Number, otherwise: Value) -> Value:
    if isinstance(x, Value):
        return where(is_nan(x), x, otherwise) if x.is_float else otherwise
    return constant(x, otherwise.dtype) if math.isnan(x) else otherwise
