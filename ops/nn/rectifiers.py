"""Piecewise linear activations, and their gradients."""

from opwright.ir import (
    FLOAT_TYPES,
    NUMBER_TYPES,
    WIDE_UNSIGNED_TYPES,
    Ignored,
    Scalar,
    Value,
    elementwise,
    math,
    where,
)

# The CPU uses float32's in every dtype.
_SIXTH = 0.1666666716337204


@elementwise(NUMBER_TYPES + WIDE_UNSIGNED_TYPES)
def relu(x: Value) -> Value:
    return math.maximum(x, 0)


@elementwise(NUMBER_TYPES)
def threshold(x: Value, limit: Scalar, value: Scalar) -> Value:
    return where(x <= limit, value, x)


@elementwise(NUMBER_TYPES)
def threshold_backward(grad: Value, x: Value, limit: Scalar) -> Value:
    return where(x <= limit, 0, grad)


@elementwise(FLOAT_TYPES)
def leaky_relu(x: Value, slope: Scalar) -> Value:
    return where(x > 0, x, x * slope)


@elementwise(FLOAT_TYPES)
def leaky_relu_backward(grad: Value, x: Value, slope: Scalar, self_is_result: Ignored) -> Value:
    return where(x > 0, grad, grad * slope)


@elementwise(FLOAT_TYPES)
def hardshrink(x: Value, limit: Scalar) -> Value:
    return where(abs(x) <= limit.to(x.dtype), 0, x)


@elementwise(FLOAT_TYPES)
def softshrink(x: Value, limit: Scalar) -> Value:
    return where(x > limit, x - limit, where(x < -limit, x + limit, x * 0))


@elementwise(FLOAT_TYPES)
def shrink_backward(grad: Value, x: Value, limit: Scalar) -> Value:
    return where(abs(x) <= limit.to(x.dtype), 0, grad)


@elementwise(FLOAT_TYPES)
def hardsigmoid(x: Value) -> Value:
    return math.minimum(math.maximum(x + 3, 0), 6) / 6


@elementwise(FLOAT_TYPES)
def hardsigmoid_backward(grad: Value, x: Value) -> Value:
    return where(abs(x) < 3, grad * _SIXTH, 0)
