"""Operations on bits and on truth values."""

from opwright.ir import (
    BIT_TYPES,
    INTEGER_TYPES,
    Condition,
    DType,
    Promotion,
    Value,
    elementwise,
    where,
)

_logical = elementwise([DType.BOOL], Promotion.TO_BOOL)


@elementwise([DType.BOOL, *INTEGER_TYPES])
def bitwise_not(x: Value) -> Value:
    return ~x


@elementwise(BIT_TYPES)
def bitwise_and(x: Value, y: Value) -> Value:
    return x & y


@elementwise(BIT_TYPES)
def bitwise_or(x: Value, y: Value) -> Value:
    return x | y


@elementwise(BIT_TYPES)
def bitwise_xor(x: Value, y: Value) -> Value:
    return x ^ y


def _is_in_range(count: Value) -> Value:
    return (count >= 0) & (count < 8 * count.dtype.size)


@elementwise(INTEGER_TYPES)
def shift_left(x: Value, count: Value) -> Value:
    return where(_is_in_range(count), x << count, 0)


@elementwise(INTEGER_TYPES)
def shift_right(x: Value, count: Value) -> Value:
    only_sign = x >> (8 * x.dtype.size - 1) >> 1
    return where(_is_in_range(count), x >> count, only_sign)


@_logical
def logical_not(x: Value) -> Condition:
    return ~x


@_logical
def logical_and(x: Value, y: Value) -> Condition:
    return x & y


@_logical
def logical_or(x: Value, y: Value) -> Condition:
    return x | y


@_logical
def logical_xor(x: Value, y: Value) -> Condition:
    return x ^ y
