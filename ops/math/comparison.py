"""Comparisons, and ops that test one value."""

from math import inf

from opwright.ir import (
    ALL_TYPES,
    ORDERED_TYPES,
    Condition,
    DType,
    Value,
    constant,
    elementwise,
    math,
)


@elementwise(ALL_TYPES)
def eq(x: Value, y: Value) -> Condition:
    return x.equals(y)


@elementwise(ALL_TYPES)
def ne(x: Value, y: Value) -> Condition:
    return x.differs_from(y)


@elementwise(ORDERED_TYPES)
def lt(x: Value, y: Value) -> Condition:
    return x < y


@elementwise(ORDERED_TYPES)
def le(x: Value, y: Value) -> Condition:
    return x <= y


@elementwise(ORDERED_TYPES)
def gt(x: Value, y: Value) -> Condition:
    return x > y


@elementwise(ORDERED_TYPES)
def ge(x: Value, y: Value) -> Condition:
    return x >= y


@elementwise(ALL_TYPES)
def signbit(x: Value) -> Condition:
    return (math.bits_of(x) if x.is_float else x) < 0


@elementwise(ALL_TYPES)
def isposinf(x: Value) -> Condition:
    return x.equals(inf) if x.is_float else constant(False, DType.BOOL)


@elementwise(ALL_TYPES)
def isneginf(x: Value) -> Condition:
    return x.equals(-inf) if x.is_float else constant(False, DType.BOOL)
