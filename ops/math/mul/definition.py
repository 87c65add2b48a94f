"""Multiplication."""

from opwright.ir import ALL_TYPES, Unrounded, Value, elementwise


@elementwise(ALL_TYPES)
def mul(x: Value, y: Unrounded) -> Value:
    return x * y
