"""Layer and RMS normalization, and their gradients. runtime/library/norms.cpp calls them."""

from opwright.ir import (
    FLOAT_TYPES,
    Scalar,
    Value,
    Wide,
    math,
    row_length,
    row_mean,
    row_sum,
    rowwise,
)
from opwright.ir.rows import center


def _times(x: Value, weight: Value | None) -> Value:
    return x if weight is None else x * weight


@rowwise(FLOAT_TYPES)
def layer_norm(
    x: Value, weight: Value | None, bias: Value | None, eps: Scalar
) -> tuple[Value, Value, Value]:
    """The result, the mean and the reciprocal of the deviation."""
    mean, centered, squares = center(x)
    scale = 1 / math.sqrt(squares / row_length().to(squares.dtype) + eps)
    result = _times(centered * scale, weight)
    return result if bias is None else result + bias, mean, scale


@rowwise(FLOAT_TYPES)
def layer_norm_backward(
    grad: Value, x: Value, mean: Value, scale: Value, weight: Value | None
) -> Value:
    grad, normal = _times(grad, weight), (x - mean) * scale
    return (grad - row_mean(grad) - normal * row_mean(grad * normal)) * scale


@rowwise(FLOAT_TYPES, no_axes_means_all=False)
def layer_norm_weight_backward(
    grad: Value, x: Value, mean: Value, scale: Value
) -> tuple[Value, Value]:
    """The gradients for weight and bias. Its rows run across the batch."""
    return row_sum(grad * ((x - mean) * scale)), row_sum(grad)


@rowwise(FLOAT_TYPES)
def rms_norm(x: Value, weight: Value | None, eps: Scalar) -> tuple[Value, Wide]:
    """The result, and the reciprocal of the root mean square."""
    scale = 1 / math.sqrt(row_mean(x * x) + eps)
    return _times(x * scale, weight), scale


@rowwise(FLOAT_TYPES)
def rms_norm_backward(grad: Value, x: Value, scale: Wide, weight: Value | None) -> Value:
    grad, normal = _times(grad, weight), x * scale
    return (grad - normal * row_mean(grad * normal)) * scale


@rowwise(FLOAT_TYPES, no_axes_means_all=False)
def rms_norm_weight_backward(grad: Value, x: Value, scale: Wide) -> Value:
    """Its rows run across the batch."""
    return row_sum(grad * (x * scale))
