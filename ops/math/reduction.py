"""Sums, products and truth over any axes."""

from opwright.ir import (
    FLOAT_TYPES,
    ORDERED_TYPES,
    Condition,
    DType,
    Promotion,
    Value,
    row_mean,
    row_product,
    row_sum,
    rowwise,
)

_logical = rowwise([DType.BOOL], Promotion.TO_BOOL, no_axes_means_all=False)


@rowwise(ORDERED_TYPES, Promotion.TO_INT64)
def total(x: Value) -> Value:
    return row_sum(x)


@rowwise(ORDERED_TYPES, Promotion.TO_INT64)
def prod(x: Value) -> Value:
    return row_product(x)


@rowwise(FLOAT_TYPES)
def mean(x: Value) -> Value:
    return row_mean(x)


@_logical
def all_true(x: Value) -> Condition:
    return row_product(x)


@_logical
def any_true(x: Value) -> Condition:
    return row_sum(x)
