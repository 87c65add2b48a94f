"""Quotients and remainders."""

from math import inf
from typing import Literal

from opwright.ir import (
    FLOAT_TYPES,
    NUMBER_TYPES,
    Promotion,
    Unrounded,
    Value,
    elementwise,
    math,
    quotient,
    where,
)


def _truncated_remainder(x: Value, y: Value) -> Value:
    return math.fmod(x, y) if x.is_float else x - quotient(x, y) * y


def _overshoots(remainder: Value, y: Value) -> Value:
    """Whether a truncated quotient, which leaves `remainder`, is above the true one."""
    return remainder.differs_from(0) & ((remainder < 0) ^ (y < 0))


def _floor_divide(x: Value, y: Value) -> Value:
    if not x.is_float:
        whole = quotient(x, y)
        return where(_overshoots(x - whole * y, y), whole - 1, whole)
    # As Python does it: floor(x / y) is one too large where x / y rounds up to a whole number.
    left = _truncated_remainder(x, y)
    near = (x - left) / y
    near = where(_overshoots(left, y), near - 1, near)
    whole = math.floor(near)
    whole = where(near - whole > 0.5, whole + 1, whole)
    plain = x / y
    whole = where(near.equals(0), math.copysign(near, plain), whole)
    return where(y.equals(0) | abs(plain).equals(inf) & (abs(x) < inf), plain, whole)


@elementwise(FLOAT_TYPES, Promotion.TO_FLOAT)
def div(x: Value, y: Unrounded) -> Value:
    return x / y


@elementwise(
    NUMBER_TYPES, lambda rounding_mode: Promotion.COMMON if rounding_mode else Promotion.TO_FLOAT
)
def div_rounded(x: Value, y: Unrounded, rounding_mode: Literal["trunc", "floor", None]) -> Value:
    if rounding_mode == "floor":
        return _floor_divide(x, y)
    if not x.is_float:
        return quotient(x, y)
    if rounding_mode is None:
        return x / y
    # The CPU rounds the quotient of two 16-bit tensors before it truncates.
    return math.trunc((x / y).to(y.dtype))


@elementwise(NUMBER_TYPES)
def floor_divide(x: Value, y: Unrounded) -> Value:
    return _floor_divide(x, y)


@elementwise(NUMBER_TYPES)
def fmod(x: Value, y: Value) -> Value:
    return _truncated_remainder(x, y)


@elementwise(NUMBER_TYPES)
def remainder(x: Value, y: Value) -> Value:
    left = _truncated_remainder(x, y)
    return where(_overshoots(left, y), left + y, left)
