"""Losses that compare two tensors element by element."""

from typing import Literal

from opwright.ir import FLOAT_TYPES, Scalar, Value, row_mean, row_sum, rowwise, where

Reduction = Literal[0, 1, 2]
"""None, the mean or the sum, as PyTorch numbers them."""


def _reduce(loss: Value, reduction: Reduction) -> Value:
    return (loss, row_mean(loss), row_sum(loss))[reduction]


@rowwise(FLOAT_TYPES)
def mse_loss(x: Value, target: Value, reduction: Reduction) -> Value:
    error = x - target
    return _reduce(error * error, reduction)


@rowwise(FLOAT_TYPES)
def smooth_l1_loss(x: Value, target: Value, reduction: Reduction, beta: Scalar) -> Value:
    error = abs(x - target)
    return _reduce(where(error < beta, 0.5 * error * error / beta, error - 0.5 * beta), reduction)
