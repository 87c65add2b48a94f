"""Exponentials, logarithms and the error function."""

from math import inf

from opwright.ir import FLOAT_TYPES, Promotion, Value, elementwise, math, where

_LOG2_E = 1.4426950408889634
_of_floats = elementwise(FLOAT_TYPES, Promotion.TO_FLOAT)


@_of_floats
def exp(x: Value) -> Value:
    return math.exp(x)


@_of_floats
def expm1(x: Value) -> Value:
    return math.expm1(x)


@_of_floats
def log(x: Value) -> Value:
    return math.log(x)


@_of_floats
def log2(x: Value) -> Value:
    return math.log2(x)


@_of_floats
def log10(x: Value) -> Value:
    return math.log10(x)


@_of_floats
def log1p(x: Value) -> Value:
    return math.log1p(x)


@_of_floats
def erf(x: Value) -> Value:
    return math.erf(x)


@_of_floats
def exp2(x: Value) -> Value:
    return math.exp2(x)


@_of_floats
def erfc(x: Value) -> Value:
    return math.call("erfc", x)


@_of_floats
def lgamma(x: Value) -> Value:
    return math.call("lgamma", x)


@_of_floats
def xlogy(x: Value, y: Value) -> Value:
    # The CPU rounds the logarithm.
    return where(x.equals(0) & ~math.is_nan(y), 0, x * math.log(y).to(y.dtype))


def _gap(x: Value, y: Value) -> Value:
    """-|x - y|, without the NaN that equal infinities would give."""
    return where(x.equals(y) & abs(x).equals(inf), 0, -abs(x - y))


@elementwise(FLOAT_TYPES)
def logaddexp(x: Value, y: Value) -> Value:
    return math.maximum(x, y) + math.log1p(math.exp(_gap(x, y)))


@elementwise(FLOAT_TYPES)
def logaddexp2(x: Value, y: Value) -> Value:
    return math.maximum(x, y) + math.log1p(math.exp2(_gap(x, y))) * _LOG2_E
