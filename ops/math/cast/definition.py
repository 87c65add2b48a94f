"""Conversion between any two dtypes."""

from opwright.ir import ALL_TYPES, AnyType, Value, elementwise


@elementwise(ALL_TYPES)
def cast(x: AnyType) -> Value:
    # Every result is converted to the compute type, which is all that there is to do.
    return x
