"""Smooth activations, and their gradients."""

from math import nan, pi, sqrt
from typing import Literal

from opwright.ir import (
    FLOAT_TYPES,
    Promotion,
    Scalar,
    Value,
    elementwise,
    math,
    multiply_add,
    where,
)

Approximation = Literal["none", "tanh"]

_GELU_SLOPE = 2 * sqrt(2 / pi)
_GELU_CUBIC = 0.044715 * _GELU_SLOPE


def _gelu_weight(x: Value, approximate: Approximation) -> Value:
    if approximate == "tanh":
        # (1 + tanh(u)) / 2 is sigmoid(2u).
        return math.sigmoid(x * multiply_add(x * x, _GELU_CUBIC, _GELU_SLOPE))
    return multiply_add(math.erf(x * sqrt(0.5)), 0.5, 0.5)


@elementwise(FLOAT_TYPES)
def gelu(x: Value, approximate: Approximation) -> Value:
    return x * _gelu_weight(x, approximate)


@elementwise(FLOAT_TYPES)
def gelu_backward(grad: Value, x: Value, approximate: Approximation) -> Value:
    weight = _gelu_weight(x, approximate)
    if approximate == "tanh":
        slope = weight * (1 - weight) * multiply_add(x * x, 3 * _GELU_CUBIC, _GELU_SLOPE)
    else:
        slope = math.exp(x * x * -0.5) * (1 / sqrt(2 * pi))
    return grad * multiply_add(x, slope, weight)


@elementwise(FLOAT_TYPES, Promotion.TO_FLOAT)
def sigmoid(x: Value) -> Value:
    return math.sigmoid(x)


@elementwise(FLOAT_TYPES)
def sigmoid_backward(grad: Value, result: Value) -> Value:
    return grad * (1 - result) * result


@elementwise(FLOAT_TYPES)
def tanh_backward(grad: Value, result: Value) -> Value:
    return grad * (1 - result * result)


@elementwise(FLOAT_TYPES)
def logit_backward(grad: Value, x: Value, eps: Scalar | None) -> Value:
    scaled = grad / (x * (1 - x))
    unclamped = where((x < 0) | (x > 1), nan, scaled)
    if eps is None:
        return unclamped
    return where(eps < 0, unclamped, where((x < eps) | (x > 1 - eps), 0, scaled))


@elementwise(FLOAT_TYPES)
def silu(x: Value) -> Value:
    return x / (1 + math.exp(-x))


@elementwise(FLOAT_TYPES)
def silu_backward(grad: Value, x: Value) -> Value:
    weight = math.sigmoid(x)
    return grad * weight * (1 + x * (1 - weight))


@elementwise(FLOAT_TYPES)
def mish(x: Value) -> Value:
    # tanh(log(1 + e)) is n / (n + 2), which has long been 1 where n would overflow.
    e = math.exp(math.minimum(x, 20))
    n = e * (e + 2)
    return x * (n / (n + 2))


@elementwise(FLOAT_TYPES)
def elu(x: Value, alpha: Scalar, scale: Scalar, input_scale: Scalar) -> Value:
    return where(x < 0, math.expm1(x * input_scale) * (alpha * scale), x * scale)


@elementwise(FLOAT_TYPES)
def elu_backward(
    grad: Value,
    alpha: Scalar,
    scale: Scalar,
    input_scale: Scalar,
    is_result: Literal[False, True],
    x: Value,
) -> Value:
    below = x + alpha * scale if is_result else math.exp(x * input_scale) * (alpha * scale)
    return where(x <= 0, grad * input_scale * below, grad * scale)


@elementwise(FLOAT_TYPES)
def softplus(x: Value, beta: Scalar, limit: Scalar) -> Value:
    scaled = x * beta
    return where(scaled > limit, x, math.log1p(math.exp(scaled)) / beta)


@elementwise(FLOAT_TYPES)
def softplus_backward(grad: Value, x: Value, beta: Scalar, limit: Scalar) -> Value:
    scaled = x * beta
    grown = math.exp(scaled)
    return where(scaled > limit, grad, grad * grown / (grown + 1))
