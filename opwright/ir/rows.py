"""Reductions. A row is the elements that share their place along every axis that is not reduced."""

from opwright.ir.dtypes import DType
from opwright.ir.math import is_nan, maximum, minimum
from opwright.ir.value import Primitive, Value, apply, constant, where


def row_sum(x: Value) -> Value:
    """On bool, `any`. The error of a float sum does not grow with the row's length."""
    return row_max(x) if x.dtype is DType.BOOL else _reduce(Primitive.ROW_SUM, x)


def row_product(x: Value) -> Value:
    """On bool, `all`."""
    return row_min(x) if x.dtype is DType.BOOL else _reduce(Primitive.ROW_PRODUCT, x)


def row_max(x: Value) -> Value:
    """NaN if the row has one."""
    return _reduce(Primitive.ROW_MAX, x)


def row_min(x: Value) -> Value:
    """NaN if the row has one."""
    return _reduce(Primitive.ROW_MIN, x)


def row_mean(x: Value) -> Value:
    return row_sum(x) / row_length().to(x.dtype.arithmetic_type)


def center(x: Value) -> tuple[Value, Value, Value]:
    """The mean, x less that, and the sum of its squares. The last two are 0 for a constant row."""
    rough = row_mean(x)
    offset = x - rough
    # The rough mean's own rounding error, which would otherwise pass for variance.
    total = row_sum(offset)
    error = total / row_length().to(total.dtype)
    squares = row_sum(offset * offset) - error * total
    return where(is_nan(error), rough, rough + error), offset - error, maximum(squares, 0)


def row_length() -> Value:
    return Value(Primitive.ROW_LENGTH, DType.INT64)


def row_position() -> Value:
    """An element's index in its flattened row. Only what is then reduced may depend on it."""
    return Value(Primitive.ROW_POSITION, DType.INT64)


def identity(reduction: Value) -> Value:
    """A reduction's result for an empty row."""
    dtype = reduction.dtype
    numbers = {
        Primitive.ROW_SUM: 0,
        Primitive.ROW_PRODUCT: 1,
        Primitive.ROW_MAX: dtype.lowest,
        Primitive.ROW_MIN: dtype.highest,
    }
    return constant(numbers[reduction.primitive], dtype)


def combine(reduction: Value, a: Value, b: Value) -> Value:
    """A reduction's result for two parts of a row, from theirs."""
    if reduction.primitive is Primitive.ROW_SUM:
        return a + b
    if reduction.primitive is Primitive.ROW_PRODUCT:
        return a * b
    return maximum(a, b) if reduction.primitive is Primitive.ROW_MAX else minimum(a, b)


def _reduce(primitive: Primitive, x: Value) -> Value:
    if x.dtype is DType.BOOL:
        return apply(primitive, x.to(DType.UINT8)).to(DType.BOOL)
    return apply(primitive, x)
