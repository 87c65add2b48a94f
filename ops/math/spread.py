"""Variances and vector norms."""

from math import inf

from opwright.ir import (
    FLOAT_TYPES,
    DType,
    Scalar,
    Value,
    math,
    row_length,
    row_max,
    row_min,
    row_sum,
    rowwise,
    where,
)
from opwright.ir.rows import center


def _variance_and_mean(x: Value, correction: Value | None) -> tuple[Value, Value]:
    # In float64, as on the CPU: the squares may overflow where the result does not.
    mean, _, squares = center(x.to(DType.FLOAT64))
    freedom = row_length().to(mean.dtype) - (1 if correction is None else correction.to(mean.dtype))
    return squares / math.maximum(freedom, 0), mean


@rowwise(FLOAT_TYPES)
def var(x: Value, correction: Scalar | None) -> Value:
    return _variance_and_mean(x, correction)[0]


@rowwise(FLOAT_TYPES)
def std(x: Value, correction: Scalar | None) -> Value:
    return math.sqrt(_variance_and_mean(x, correction)[0])


@rowwise(FLOAT_TYPES)
def var_mean(x: Value, correction: Scalar | None) -> tuple[Value, Value]:
    return _variance_and_mean(x, correction)


@rowwise(FLOAT_TYPES, special={"order": [2, 1, 0, inf, -inf]})
def vector_norm(x: Value, order: Scalar) -> Value:
    if order.known == 1:
        return row_sum(abs(x))
    if order.known == 0:
        return row_sum(x.differs_from(0).to(order.dtype))
    if order.known in (inf, -inf):
        return row_max(abs(x)) if order.known == inf else row_min(abs(x))
    # One element is not raised to a power, which might overflow.
    is_alone = row_length().equals(1)
    total = row_sum(where(is_alone, abs(x), x * x if order.known else math.power(abs(x), order)))
    return where(is_alone, total, math.sqrt(total) if order.known else math.power(total, 1 / order))
