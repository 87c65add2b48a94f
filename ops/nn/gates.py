"""Gated linear units."""

from opwright.ir import FLOAT_TYPES, Value, elementwise
from opwright.ir.math import sigmoid


@elementwise(FLOAT_TYPES)
def glu(x: Value, gate: Value) -> Value:
    return x * sigmoid(gate)


@elementwise(FLOAT_TYPES)
def swiglu(gate: Value, up: Value) -> Value:
    return gate * sigmoid(gate) * up


@elementwise(FLOAT_TYPES)
def swiglu_backward(grad: Value, gate: Value, up: Value) -> tuple[Value, Value]:
    """The gradients for gate and up, in the broadcast shape: autograd sums them down."""
    weight = sigmoid(gate)
    return grad * up * weight * (1 + gate * (1 - weight)), grad * (gate * weight)
