"""Circular and hyperbolic functions, and their inverses."""

from math import log, nan, pi

from opwright.ir import FLOAT_TYPES, Promotion, Value, elementwise, math, where

_of_floats = elementwise(FLOAT_TYPES, Promotion.TO_FLOAT)


@_of_floats
def sin(x: Value) -> Value:
    return math.sin(x)


@_of_floats
def cos(x: Value) -> Value:
    return math.cos(x)


@_of_floats
def tan(x: Value) -> Value:
    return math.call("tan", x)


@_of_floats
def asin(x: Value) -> Value:
    return math.call("asin", x)


@_of_floats
def acos(x: Value) -> Value:
    return math.call("acos", x)


@_of_floats
def atan(x: Value) -> Value:
    return math.call("atan", x)


@_of_floats
def sinh(x: Value) -> Value:
    return math.call("sinh", x)


@_of_floats
def cosh(x: Value) -> Value:
    return math.call("cosh", x)


def _log_of_sum(x: Value, sum_less_one: Value) -> Value:
    """log(x + sqrt(x^2 +- 1)). Long before the square overflows, that is log(2x)."""
    is_large = x > 1e9
    result = math.log1p(where(is_large, x - 1, sum_less_one))
    return where(is_large, result + log(2), result)


@_of_floats
def asinh(x: Value) -> Value:
    size = abs(x)
    square = size * size
    return math.copysign(_log_of_sum(size, size + square / (1 + math.sqrt(1 + square))), x)


@_of_floats
def acosh(x: Value) -> Value:
    excess = x - 1
    return where(x < 1, nan, _log_of_sum(x, excess + math.sqrt(excess * (excess + 2))))


@_of_floats
def atanh(x: Value) -> Value:
    size = abs(x)
    return math.copysign(0.5 * math.log1p(2 * size / (1 - size)), x)


@_of_floats
def tanh(x: Value) -> Value:
    return math.tanh(x)


@_of_floats
def atan2(y: Value, x: Value) -> Value:
    return math.call("atan2", y, x)


@_of_floats
def sinc(x: Value) -> Value:
    angle = x * pi
    return where(x.equals(0), 1, math.sin(angle) / angle)
