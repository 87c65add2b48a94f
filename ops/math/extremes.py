"""The largest and smallest elements over any axes, and where they are."""

from opwright.ir import (
    ORDERED_TYPES,
    DType,
    Index,
    Value,
    math,
    row_max,
    row_min,
    row_position,
    rowwise,
    where,
)

_extreme = rowwise(ORDERED_TYPES, needs_elements=True)


def _first_position(x: Value, extreme: Value) -> Value:
    # The extreme is NaN if any element is.
    is_extreme = x.equals(extreme) | math.is_nan(x) if x.is_float else x.equals(extreme)
    return row_min(where(is_extreme, row_position(), DType.INT64.highest))


@_extreme
def amax(x: Value) -> Value:
    return row_max(x)


@_extreme
def amin(x: Value) -> Value:
    return row_min(x)


@_extreme
def argmax(x: Value) -> Index:
    return _first_position(x, row_max(x))


@_extreme
def argmin(x: Value) -> Index:
    return _first_position(x, row_min(x))


@_extreme
def max_with_index(x: Value) -> tuple[Value, Index]:
    largest = row_max(x)
    return largest, _first_position(x, largest)


@_extreme
def min_with_index(x: Value) -> tuple[Value, Index]:
    smallest = row_min(x)
    return smallest, _first_position(x, smallest)
