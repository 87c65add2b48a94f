"""Cuts a row program into stages, each of which is one sweep without a wait inside it.

A reduction has to see a whole row before anything can use its result. So softmax is four stages:
the maximum; the exponentials and their sum; the sum's reciprocal; and the products.
"""

import enum
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from opwright.ir import Graph, Primitive, Scope, Value
from opwright.ir.graph import cost_of
from opwright.ir.value import REDUCTIONS

# An element's value that costs this much is kept for later stages rather than computed again.
_WORTH_KEEPING = 12


class StageKind(enum.IntEnum):
    REDUCE = 0
    """Sweeps the elements. Its outputs are what each reduction takes, then the values to keep."""
    ROW_VALUES = 1
    """Computes, once a row, values for later stages."""
    ROW_RESULTS = 2
    """Computes the program's results that have one element a row."""
    ELEMENT_RESULTS = 3


@dataclass(frozen=True)
class Stage:
    kind: StageKind
    graph: Graph
    """Its inputs are the program's, a row's length or positions, or earlier stages' values."""
    reductions: tuple[Value, ...] = ()
    result_indices: tuple[int, ...] = ()
    """For a stage that computes results, which of the program's they are."""

    @property
    def kept(self) -> tuple[Value, ...]:
        return self.graph.outputs[len(self.reductions) :] if self.reductions else ()


def plan_stages(program: Graph) -> list[Stage]:
    return _Planner(program).stages()


class _Planner:
    def __init__(self, program: Graph) -> None:
        self.program = program
        self.inputs = set(program.inputs)
        # How many reductions lie on the longest way to each value, and what it costs from memory.
        self.level = dict.fromkeys(program.inputs, 0)
        self.cost = dict.fromkeys(program.inputs, 0)
        for step in program.steps:
            is_reduction = step.primitive in REDUCTIONS
            self.level[step] = (
                max(map(self.level.__getitem__, step.operands), default=0) + is_reduction
            )
            cost = cost_of(step) + sum(map(self.cost.__getitem__, step.operands))
            self.cost[step] = min(cost, _WORTH_KEEPING) if step.scope is Scope.ELEMENT else 0
        self.first_sweep: dict[Value, int] = {}

    def stages(self) -> list[Stage]:
        program, depth = self.program, max(self.level.values())
        reductions = [
            tuple(
                v for v in program.steps if v.primitive in REDUCTIONS and self.level[v] == level + 1
            )
            for level in range(depth)
        ]
        results = dict(enumerate(program.outputs))
        per_element = {i: v for i, v in results.items() if v.scope is Scope.ELEMENT}
        per_row = {i: v for i, v in results.items() if i not in per_element}
        goals = [[r.operands[0] for r in group] for group in reductions] + [per_element.values()]
        sweeps = [self._sweep(level, outputs) for level, outputs in enumerate(goals)]

        passed = dict.fromkeys(v for sweep in sweeps for v in sweep.inputs if not self._is_given(v))
        stages = []
        for level, sweep in enumerate(sweeps):
            wanted = [v for v in passed if v.scope is Scope.ROW and self.level[v] == level]
            if wanted:
                stages.append(Stage(StageKind.ROW_VALUES, _cut(wanted, self._is_given)))
            if level < depth:
                kept = [v for v in passed if self.first_sweep.get(v) == level]
                graph = Graph(sweep.inputs, (*sweep.outputs, *kept))
                stages.append(Stage(StageKind.REDUCE, graph, reductions[level]))
        if per_row:
            graph = _cut(per_row.values(), lambda v: self._is_given(v) or v in passed)
            stages.append(Stage(StageKind.ROW_RESULTS, graph, result_indices=tuple(per_row)))
        if per_element:
            indices = tuple(per_element)
            stages.append(Stage(StageKind.ELEMENT_RESULTS, sweeps[-1], result_indices=indices))
        return stages

    def _is_given(self, value: Value) -> bool:
        """Whether no stage's graph computes it."""
        given = (Primitive.ROW_LENGTH, Primitive.ROW_POSITION, *REDUCTIONS)
        return value in self.inputs or value.primitive in given

    def _sweep(self, level: int, outputs: Iterable[Value]) -> Graph:
        def is_at_hand(value: Value) -> bool:
            is_kept = value in self.first_sweep and self.cost[value] >= _WORTH_KEEPING
            return is_kept or value.scope is Scope.ROW or self._is_given(value)

        graph = _cut(outputs, is_at_hand)
        for step in graph.steps:
            if step.scope is Scope.ELEMENT:
                self.first_sweep.setdefault(step, level)
        return graph


def _cut(outputs: Iterable[Value], is_input: Callable[[Value], bool]) -> Graph:
    """The graph that computes `outputs` from the nearest values that count as inputs."""
    outputs = tuple(outputs)
    inputs, seen, pending = [], set(), list(reversed(outputs))
    while pending:
        if (value := pending.pop()) not in seen:
            seen.add(value)
            if is_input(value):
                inputs.append(value)
            else:
                pending += reversed(value.operands)
    return Graph(tuple(inputs), outputs)
