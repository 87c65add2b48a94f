"""Circular and hyperbolic functions, and their inverses."""

from math import pi

from opwright.ir import FLOAT_TYPES, Promotion, Value, elementwise, math, where

_of_floats = elementwise(FLOAT_TYPES, Promotion.TO_FLOAT)


@_of_floats
def sin(x: Value) -> Value:
    return math.call("sin", x)


@_of_floats
def cos(x: Value) -> Value:
    return math.call("cos", x)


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


@_of_floats
def asinh(x: Value) -> Value:
    return math.call("asinh", x)


@_of_floats
def acosh(x: Value) -> Value:
    return math.call("acosh", x)


@_of_floats
def atanh(x: Value) -> Value:
    return math.call("atanh", x)


@_of_floats
def tanh(x: Value) -> Value:
    return math.tanh(x)


@_of_floats
def atan2(y: Value, x: Value) -> Value:
    return math.call("atan2", y, x)


@_of_floats
def sinc(x: Value) -> Value:
    angle = x * pi
    return where(x.equals(0), 1, math.call("sin", angle) / angle)
