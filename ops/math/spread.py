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
    row_mean,
    row_min,
    row_sum,
    rowwise,
)


def _variance_and_mean(x: Value, correction: Value | None) -> tuple[Value, Value]:
    # In float64, as on the CPU: the squares may overflow where the result does not.
    x = x.to(DType.FLOAT64)
    mean = row_mean(x)
    freedom = row_length().to(x.dtype) - (1 if correction is None else correction.to(x.dtype))
    deviation = x - mean
    return row_sum(deviation * deviation) / math.maximum(freedom, 0), mean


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
    if order.known == 2:
        return math.sqrt(row_sum(x * x))
    if order.known == 1:
        return row_sum(abs(x))
    if order.known == 0:
        return row_sum(x.differs_from(0).to(order.dtype))
    if order.known is not None:
        return row_max(abs(x)) if order.known > 0 else row_min(abs(x))
    return math.power(row_sum(math.power(abs(x), order)), 1 / order)
