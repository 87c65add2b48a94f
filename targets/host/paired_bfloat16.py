"""Rewrites a bfloat16 graph to take two elements in each 32-bit lane.

Widening is then a shift or a mask, and no element changes its lane. That saves a third of the
instructions, which is what keeps bfloat16 bound by memory rather than by arithmetic.
"""

import dataclasses
from collections.abc import Callable

from opwright.emit.narrow_floats import round_high_half
from opwright.ir import DType, Graph, Primitive, Scope, Value, math, where

_HIGH = 0xFFFF_0000


def pair_up(graph: Graph) -> Graph | None:
    """The same computation on uint32, if all that varies comes in and goes out as bfloat16."""
    varying = [value for value in graph.inputs if value.scope is not Scope.CALL]
    narrow = [step for step in graph.steps if step.dtype.is_narrow_float]
    if (
        any(value.dtype is not DType.BFLOAT16 for value in (*varying, *graph.outputs))
        or any(value.dtype.is_narrow_float for value in graph.inputs[len(varying) :])
        or not narrow
        or not all(step.dtype is DType.BFLOAT16 and _is_pairable(step) for step in narrow)
        or any(
            s.primitive is Primitive.BITCAST and s.operands[0].dtype.is_narrow_float
            for s in graph.steps
        )
    ):
        return None
    pairs = {value: Value(Primitive.INPUT, DType.UINT32) for value in varying}
    # On x86 a NaN is an input's or the default one, and neither has low bits to carry into the
    # exponent. One that comes from elsewhere may.
    has_odd_nans = len(varying) < len(graph.inputs) or any(
        step.primitive is Primitive.BITCAST or step.function for step in graph.steps
    )

    def results(half: Callable[[Value], Value]) -> list[Value]:
        # A bfloat16 value becomes a uint32 with its bits in the high half, and anything below.
        copies = {value: half(pair) for value, pair in pairs.items()}
        for step in graph.steps:
            operands = tuple(copies.get(operand, operand) for operand in step.operands)
            if step.primitive is Primitive.WHERE:
                copies[step] = where(*operands)
            elif step.dtype is DType.BFLOAT16:
                rounded = round_high_half(operands[0])
                copies[step] = (
                    where(math.is_nan(operands[0]), _HIGH, rounded) if has_odd_nans else rounded
                )
            elif operands and step.operands[0].dtype is DType.BFLOAT16:
                bits = operands[0] if step.operands[0] in pairs else operands[0] & _HIGH
                copies[step] = bits.bitcast(DType.FLOAT32).to(step.dtype)
            else:
                copies[step] = dataclasses.replace(step, operands=operands)
        return [copies[output] for output in graph.outputs]

    halves = zip(results(lambda pair: pair << 16), results(lambda pair: pair & _HIGH), strict=True)
    inputs = tuple(pairs.get(value, value) for value in graph.inputs)
    return Graph(inputs, tuple((low >> 16) | (high & _HIGH) for low, high in halves))


def _is_pairable(step: Value) -> bool:
    is_rounding = step.primitive is Primitive.CAST and step.operands[0].dtype is DType.FLOAT32
    return is_rounding or step.primitive is Primitive.WHERE
