"""A scalar computation, from inputs to outputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from opwright.ir.dtypes import DType
from opwright.ir.value import Primitive, Value


@dataclass(frozen=True, eq=False)
class Graph:
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]

    @staticmethod
    def trace(body: Callable[..., Value | tuple[Value, ...]], dtypes: Sequence[DType]) -> "Graph":
        inputs = tuple(Value(Primitive.INPUT, dtype) for dtype in dtypes)
        outputs = body(*inputs)
        return Graph(inputs, outputs if isinstance(outputs, tuple) else (outputs,))

    @cached_property
    def steps(self) -> tuple[Value, ...]:
        """Each value that the outputs need, after its operands; the inputs are left out."""
        done = dict.fromkeys(self.inputs)
        pending = list(reversed(self.outputs))
        while pending:
            missing = [operand for operand in pending[-1].operands if operand not in done]
            if missing:
                pending += reversed(missing)
            else:
                done[pending.pop()] = None
        return tuple(done)[len(self.inputs) :]
