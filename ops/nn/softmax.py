"""Softmax and its logarithm, and their gradients."""

from typing import Literal

from opwright.ir import FLOAT_TYPES, Ignored, Value, math, row_max, row_sum, rowwise


@rowwise(FLOAT_TYPES)
def softmax(x: Value, half_to_float: Literal[False]) -> Value:
    weight = math.exp(x - row_max(x))
    return weight * (1 / row_sum(weight))


@rowwise(FLOAT_TYPES)
def softmax_backward(grad: Value, result: Value, input_dtype: Ignored) -> Value:
    return result * (grad - row_sum(grad * result))


@rowwise(FLOAT_TYPES)
def log_softmax(x: Value, half_to_float: Literal[False]) -> Value:
    shifted = x - row_max(x)
    return shifted - math.log(row_sum(math.exp(shifted)))


@rowwise(FLOAT_TYPES)
def log_softmax_backward(grad: Value, result: Value, input_dtype: Ignored) -> Value:
    return grad - math.exp(result) * row_sum(grad)
