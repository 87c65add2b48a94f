"""A computation on one element or one row, from inputs to outputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from opwright.ir.dtypes import DType
from opwright.ir.value import REDUCTIONS, Primitive, Scope, Value

_ROW_PRIMITIVES = REDUCTIONS | {Primitive.ROW_POSITION, Primitive.ROW_LENGTH}
# In vector instructions, roughly. Any other primitive is one, or none where it is not per element.
_COSTS = {
    Primitive.DIVIDE: 6,
    Primitive.SQRT: 8,
    Primitive.QUOTIENT: 30,
    Primitive.POWER: 30,
    Primitive.LIBRARY: 60,
}


def cost_of(value: Value) -> int:
    """What one step costs for each element."""
    is_per_element = any(operand.scope is Scope.ELEMENT for operand in value.operands)
    return _COSTS.get(value.primitive, 1) if is_per_element else 0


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
            operands = () if pending[-1] in done else pending[-1].operands
            missing = [operand for operand in operands if operand not in done]
            if missing:
                pending += reversed(missing)
            else:
                done[pending.pop()] = None
        return tuple(done)[len(self.inputs) :]

    @cached_property
    def cost(self) -> int:
        return sum(map(cost_of, self.steps))

    @cached_property
    def is_row_program(self) -> bool:
        return any(step.primitive in _ROW_PRIMITIVES for step in self.steps)

    @cached_property
    def reads_positions(self) -> bool:
        return any(step.primitive is Primitive.ROW_POSITION for step in self.steps)

    @cached_property
    def key(self) -> tuple[object, ...]:
        """Equal for graphs that compute the same thing in the same way."""
        index = {value: i for i, value in enumerate((*self.inputs, *self.steps))}
        # By repr, since 0.0 == -0.0.
        steps = (
            (v.primitive, v.dtype, repr(v.constant), v.function, *map(index.get, v.operands))
            for v in self.steps
        )
        inputs = tuple((value.dtype, value.scope) for value in self.inputs)
        return inputs, tuple(steps), tuple(map(index.get, self.outputs))
