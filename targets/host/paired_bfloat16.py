"""Rewrites a bfloat16 graph to take two elements in each 32-bit lane.

Widening is then a shift or a mask, and no element changes its lane. That saves a third of the
instructions, which is what keeps bfloat16 bound by memory rather than by arithmetic.
"""

import dataclasses
from collections.abc import Callable

from opwright.emit.narrow_floats import round_high_half
from opwright.ir import DType, Graph, Primitive, Value

_HIGH = 0xFFFF_0000


def pair_up(graph: Graph) -> Graph | None:
    """The same computation on uint32, if it widens each input and rounds each result."""
    if not _only_widens_and_rounds(graph):
        return None
    pairs = tuple(Value(Primitive.INPUT, DType.UINT32) for _ in graph.inputs)

    def results(half: Callable[[Value], Value]) -> list[Value]:
        widened = {
            x: half(pair).bitcast(DType.FLOAT32)
            for x, pair in zip(graph.inputs, pairs, strict=True)
        }
        copies: dict[Value, Value] = {}
        for step in graph.steps:
            if step.operands and step.operands[0] in widened:
                copies[step] = widened[step.operands[0]]
            else:
                copies[step] = dataclasses.replace(
                    step, operands=tuple(map(copies.__getitem__, step.operands))
                )
        # No test for NaN: on x86 it is an input's or the default one, and neither has low bits to
        # carry into the exponent.
        return [round_high_half(copies[output.operands[0]]) for output in graph.outputs]

    halves = zip(results(lambda pair: pair << 16), results(lambda pair: pair & _HIGH), strict=True)
    return Graph(pairs, tuple((low >> 16) | (high & _HIGH) for low, high in halves))


def _only_widens_and_rounds(graph: Graph) -> bool:
    def is_cast(step: Value, source: DType, target: DType) -> bool:
        return step.primitive is Primitive.CAST and (step.operands[0].dtype, step.dtype) == (
            source,
            target,
        )

    inputs = set(graph.inputs)
    return (
        all(value.dtype is DType.BFLOAT16 for value in inputs)
        and all(is_cast(output, DType.FLOAT32, DType.BFLOAT16) for output in graph.outputs)
        and all(
            step.primitive is not Primitive.BITCAST
            and (inputs.isdisjoint(step.operands) or is_cast(step, DType.BFLOAT16, DType.FLOAT32))
            for step in graph.steps
        )
    )
