"""Ops whose result is one of their inputs."""

from opwright.ir import (
    ALL_TYPES,
    NUMBER_TYPES,
    ORDERED_TYPES,
    WIDE_UNSIGNED_TYPES,
    Condition,
    Scalar,
    Value,
    elementwise,
    math,
    where,
)


@elementwise(ALL_TYPES)
def maximum(x: Value, y: Value) -> Value:
    return math.maximum(x, y)


@elementwise(ALL_TYPES)
def minimum(x: Value, y: Value) -> Value:
    return math.minimum(x, y)


@elementwise(ALL_TYPES)
def fmax(x: Value, y: Value) -> Value:
    return where((y > x) | math.is_nan(x), y, x)


@elementwise(ALL_TYPES)
def fmin(x: Value, y: Value) -> Value:
    return where((y < x) | math.is_nan(x), y, x)


@elementwise(NUMBER_TYPES + WIDE_UNSIGNED_TYPES)
def clamp(x: Value, low: Value | None, high: Value | None) -> Value:
    x = x if low is None else math.maximum(x, low)
    return x if high is None else math.minimum(x, high)


@elementwise(ORDERED_TYPES)
def heaviside(x: Value, at_zero: Value) -> Value:
    return where(x.equals(0), at_zero, (x > 0).to(x.dtype.arithmetic_type))


@elementwise(ORDERED_TYPES, contiguous=True)
def masked_fill(x: Value, mask: Condition, value: Scalar) -> Value:
    return where(mask, value.to(x.dtype), x)
