"""Rounding to whole numbers and to decimals."""

from opwright.ir import ALL_TYPES, FLOAT_TYPES, DType, Scalar, Value, elementwise, math, where

_ROUNDED_TYPES = [dtype for dtype in ALL_TYPES if dtype is not DType.BOOL]


@elementwise(_ROUNDED_TYPES)
def ceil(x: Value) -> Value:
    return math.ceil(x)


@elementwise(_ROUNDED_TYPES)
def floor(x: Value) -> Value:
    return math.floor(x)


@elementwise(_ROUNDED_TYPES)
def trunc(x: Value) -> Value:
    return math.trunc(x)


@elementwise(_ROUNDED_TYPES)
def round_to_even(x: Value) -> Value:
    return math.round_to_even(x)


@elementwise(FLOAT_TYPES)
def round_to_decimals(x: Value, decimals: Scalar) -> Value:
    scale = math.call("pow", 10, abs(decimals).to(DType.FLOAT64)).to(decimals.dtype)
    coarse, fine = math.round_to_even(x / scale) * scale, math.round_to_even(x * scale) / scale
    return where(decimals < 0, coarse, fine)


@elementwise(FLOAT_TYPES)
def frac(x: Value) -> Value:
    return x - math.trunc(x)
