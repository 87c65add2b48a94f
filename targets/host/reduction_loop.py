"""The two loops that run a reducing stage: along each row of its planes, or down their columns.

The output planes are the stage's accumulators, then the values that it keeps. A loop reduces a
short run in registers, and then adds that to the accumulator. Float sums do the latter with
Kahan's compensation, so their error is that of one short run however long the row is.
"""

import functools
import math
from collections.abc import Callable, Sequence

from llvmlite import ir as llvm

from opwright.emit.control_flow import INDEX, fold_range, for_range, minimum
from opwright.emit.lowering import shuffle, splat
from opwright.emit.stages import Stage
from opwright.ir import Graph, Primitive, Value, rows, where
from opwright.targets.host.loop_frame import LoopFrame, Plane
from opwright.targets.host.machine import InstructionSet

# How many values one lane reduces in a run: along a row, and down a column. The second is also how
# many streams of memory are read at once.
_RUN_ALONG = 16
_RUN_DOWN = 8

Values = Sequence[llvm.Value]


def is_compensated(reduction: Value) -> bool:
    return reduction.primitive is Primitive.ROW_SUM and reduction.is_float


def emit_reduction_loop(
    module: llvm.Module, stem: str, stage: Stage, isa: InstructionSet, *, along_rows: bool
) -> None:
    accumulators = [r.dtype for r in stage.reductions for _ in range(1 + is_compensated(r))]
    frame = LoopFrame(
        module, stem, isa, stage.graph, [*accumulators, *(v.dtype for v in stage.kept)]
    )
    (_AlongRows if along_rows else _DownColumns)(frame, stage.reductions, len(accumulators)).emit()
    frame.finish()


def _accumulate(reduction: Value, run: Value, *state: Value) -> tuple[Value, ...]:
    if not is_compensated(reduction):
        return (rows.combine(reduction, state[0], run),)
    total, excess = state
    term = run - excess
    grown = total + term
    excess = (grown - total) - term
    # Once the sum is not finite there is nothing to make up for.
    return grown, where(abs(excess) < math.inf, excess, 0)


class _Reducer:
    def __init__(
        self, frame: LoopFrame, reductions: Sequence[Value], accumulator_count: int
    ) -> None:
        self.frame, self.builder, self.reductions = frame, frame.builder, reductions
        self.accumulators = frame.outputs[:accumulator_count]
        self.kept = frame.outputs[accumulator_count:]
        self.narrow = frame.isa.vector_bytes // max(r.dtype.size for r in reductions)
        self.wide = self.narrow * min(frame.unroll, 4 if len(reductions) <= 2 else 2)

    def emit(self) -> None:
        is_long = self.builder.icmp_signed(">=", self.frame.columns, INDEX(self.narrow))
        with self.builder.if_else(is_long, likely=True) as (long_rows, short_rows):
            with long_rows:
                self.sweep(self.wide, self.narrow)
            with short_rows:
                self.sweep(1, 1)

    def sweep(self, wide: int, narrow: int) -> None:
        raise NotImplementedError

    def inputs_from(self, row: llvm.Value, spread: Callable[[Plane], Plane] | None) -> list[Plane]:
        frame = self.frame
        planes = [frame.from_row(plane, row) for plane in frame.inputs]
        return [
            plane if spread is None or value.primitive is Primitive.ROW_POSITION else spread(plane)
            for plane, value in zip(planes, frame.varying, strict=True)
        ]

    def terms(self, inputs: list[Plane], row: llvm.Value, column: llvm.Value, lanes: int) -> Values:
        """What each reduction takes from these elements. `inputs` start at `row`."""
        frame, count = self.frame, len(self.reductions)
        loaded = [
            (self._positions if value.primitive is Primitive.ROW_POSITION else frame.load)(
                plane, column, lanes
            )
            for plane, value in zip(inputs, frame.varying, strict=True)
        ]
        results = frame.lowering(lanes).run(frame.body, [*loaded, *frame.hoisted(lanes)])
        frame.store([frame.from_row(plane, row) for plane in self.kept], column, results[count:])
        return results[:count]

    def identities(self, lanes: int) -> Values:
        return self.frame.lowering(lanes).run(
            Graph((), tuple(map(rows.identity, self.reductions))), []
        )

    def combine(self, lanes: int, left: Values, right: Values) -> Values:
        return [
            self._run(functools.partial(rows.combine, reduction), reduction, lanes, pair)[0]
            for reduction, *pair in zip(self.reductions, left, right, strict=True)
        ]

    def overlapping(
        self, column: llvm.Value, lanes: int, values_at: Callable[[llvm.Value], Values]
    ) -> tuple[llvm.Value, Values]:
        """A vector that starts earlier if it must to end within the row, and so takes nothing from
        the lanes before `column`. Returns where it starts, too."""
        builder, small = self.builder, llvm.IntType(32)
        start = minimum(builder, column, builder.sub(self.frame.columns, INDEX(lanes)))
        seen = splat(builder, builder.trunc(builder.sub(column, start), small), lanes)
        is_new = builder.icmp_signed(">=", seen.type(list(range(lanes))), seen)
        pairs = zip(values_at(start), self.identities(lanes), strict=True)
        return start, [builder.select(is_new, value, identity) for value, identity in pairs]

    def accumulate(self, row: llvm.Value, column: llvm.Value, lanes: int, runs: Values) -> None:
        frame = self.frame
        planes = iter([frame.from_row(plane, row) for plane in self.accumulators])
        for reduction, run in zip(self.reductions, runs, strict=True):
            own = [next(planes) for _ in range(1 + is_compensated(reduction))]
            state = [frame.load(plane, column, lanes) for plane in own]
            step = functools.partial(_accumulate, reduction)
            frame.store(own, column, self._run(step, reduction, lanes, [run, *state]))

    def _run(
        self,
        body: Callable[..., Value | tuple[Value, ...]],
        reduction: Value,
        lanes: int,
        inputs: Values,
    ) -> Values:
        return self.frame.lowering(lanes).run(
            Graph.trace(body, [reduction.dtype] * len(inputs)), inputs
        )

    def _positions(self, plane: Plane, column: llvm.Value, lanes: int) -> llvm.Value:
        """Their plane holds numbers: the first position, and its steps by row and by column."""
        builder, step = self.builder, plane.column_mask
        first = builder.add(builder.ptrtoint(plane.data, INDEX), builder.mul(column, step))
        if lanes == 1:
            return first
        steps = builder.mul(
            splat(builder, step, lanes), llvm.VectorType(INDEX, lanes)(list(range(lanes)))
        )
        return builder.add(splat(builder, first, lanes), steps)


class _AlongRows(_Reducer):
    def sweep(self, wide: int, narrow: int) -> None:
        frame, builder = self.frame, self.builder
        with for_range(builder, INDEX(0), frame.rows) as row:
            spread = functools.partial(frame.spread, lanes=wide) if wide > 1 else None
            inputs = self.inputs_from(row, spread)
            with for_range(builder, INDEX(0), frame.columns, _RUN_ALONG * wide) as start:
                stop = minimum(builder, builder.add(start, INDEX(_RUN_ALONG * wide)), frame.columns)
                terms = functools.partial(self.terms, inputs, row)
                self.accumulate(row, INDEX(0), 1, self._reduce(terms, start, stop, wide, narrow))

    def _reduce(
        self,
        terms: Callable[[llvm.Value, int], Values],
        start: llvm.Value,
        stop: llvm.Value,
        wide: int,
        narrow: int,
    ) -> Values:
        def whole(column: llvm.Value, runs: Values) -> Values:
            return self.combine(wide, runs, terms(column, wide))

        def ragged(column: llvm.Value, runs: Values) -> Values:
            _, values = self.overlapping(column, narrow, lambda at: terms(at, narrow))
            return self.combine(narrow, runs, values)

        middle = self.builder.and_(stop, INDEX(-wide))
        runs: Values = fold_range(self.builder, start, middle, wide, self.identities(wide), whole)
        if wide == 1:
            return runs
        runs = fold_range(
            self.builder, middle, stop, narrow, self._fold(runs, wide, narrow), ragged
        )
        return self._fold(runs, narrow, 1)

    def _fold(self, runs: Values, lanes: int, fewer: int) -> Values:
        def half(vector: llvm.Value, first: int) -> llvm.Value:
            if lanes == 1:
                return self.builder.extract_element(vector, INDEX(first))
            return shuffle(self.builder, vector, vector, range(first, first + lanes))

        while lanes > fewer:
            lanes //= 2
            runs = self.combine(lanes, [half(v, 0) for v in runs], [half(v, lanes) for v in runs])
        return runs


class _DownColumns(_Reducer):
    def sweep(self, wide: int, narrow: int) -> None:
        frame, builder = self.frame, self.builder
        middle = builder.and_(frame.columns, INDEX(-wide))
        with for_range(builder, INDEX(0), frame.rows, _RUN_DOWN) as first:
            count = minimum(builder, INDEX(_RUN_DOWN), builder.sub(frame.rows, first))
            spread = functools.partial(frame.spread, lanes=wide, rows=count, most_rows=_RUN_DOWN)
            reduce = functools.partial(
                self._reduce, self.inputs_from(first, spread if wide > 1 else None), first, count
            )
            with for_range(builder, INDEX(0), middle, wide) as column:
                self.accumulate(INDEX(0), column, wide, reduce(wide, column))
            if wide > 1:
                with for_range(builder, middle, frame.columns, narrow) as column:
                    start, runs = self.overlapping(
                        column, narrow, functools.partial(reduce, narrow)
                    )
                    self.accumulate(INDEX(0), start, narrow, runs)

    def _reduce(
        self,
        inputs: list[Plane],
        first: llvm.Value,
        count: llvm.Value,
        lanes: int,
        column: llvm.Value,
    ) -> Values:
        def step(row: llvm.Value, runs: Values) -> Values:
            planes = [self.frame.from_row(plane, row) for plane in inputs]
            return self.combine(
                lanes, runs, self.terms(planes, self.builder.add(first, row), column, lanes)
            )

        return fold_range(self.builder, INDEX(0), count, 1, self.identities(lanes), step)
