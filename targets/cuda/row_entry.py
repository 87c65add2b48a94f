"""A row program as a PTX entry whose blocks each run a tile of the reduction tiling, or a slice.

A block's threads are dealt out to the tile's rows, and those of one row, its crew, to the row's
elements. Each reduction is a sweep, after which the crew pools what it has found. Nothing is kept
between sweeps: the card's caches hold a tile, and arithmetic is cheap.

Blocks cannot wait for each other, so sliced rows take one launch, or phase, for each sweep. A block
leaves its part of the result in the workspace, and in later phases pools the parts in place of
that sweep.

rows.cpp writes the parameters: a `_Header`, each operand's address and number, and then each loop's
extent and strides in bytes. The first kept and the first reduced loop lead the other kept and
reduced ones. The last stride of each is that of an element's position.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from llvmlite import ir as llvm

from opwright.emit.control_flow import INDEX, for_range, minimum
from opwright.emit.lowering import splat
from opwright.emit.stages import Stage, StageKind
from opwright.ir import Graph, Primitive, Scope, Value
from opwright.targets.cuda import access
from opwright.targets.cuda.machine import GLOBAL, MAX_WORDS, SMALL, Entry, unroll_for
from opwright.targets.cuda.row_totals import SLOT_BYTES, Totals, Values

# As in metadef/reduction_tiling.h.
_MAX_LOOPS = 32
# The table's first loops.
_ACROSS, _INNER, _OTHERS = range(3)

_Fetches = dict[Value, Callable[[], llvm.Value]]


class _Header(NamedTuple):
    """As in rows.cpp, which explains each."""

    phase: llvm.Value
    launched_slices: llvm.Value
    slice_count: llvm.Value
    workspace: llvm.Value
    row_length: llvm.Value
    tile_rows: llvm.Value
    tiles_across: llvm.Value
    row_shift: llvm.Value
    row_mask: llvm.Value
    crew_shift: llvm.Value
    crew_size: llvm.Value
    inner_crew_bits: llvm.Value
    inner_slice_step: llvm.Value
    inner_slice_length: llvm.Value
    outer_slice_step: llvm.Value
    outer_slice_length: llvm.Value
    outer_extent: llvm.Value
    other_kept_depth: llvm.Value
    other_reduced_depth: llvm.Value


_HEADER_WORDS = len(_Header._fields)


def row_entry(name: str, program: Graph, stages: Sequence[Stage], lanes: int) -> Entry:
    """With several `lanes`, each step of the innermost reduced loop is one vector."""
    count = len(program.inputs) + len(program.outputs)
    words = _HEADER_WORDS + 2 * count + _MAX_LOOPS * (count + 2)
    entry = Entry(name, min(words, MAX_WORDS), optimizes=False)
    block = _Block(entry, program, lanes, sum(len(stage.reductions) for stage in stages))
    for stage in stages:
        block.run(stage)
    return entry


class _Block:
    def __init__(self, entry: Entry, program: Graph, lanes: int, reduction_count: int) -> None:
        self.entry, self.builder, self.program = entry, entry.builder, program
        self.lanes = lanes
        self.count = len(program.inputs) + len(program.outputs)
        self.header = _Header(*map(entry.word, range(_HEADER_WORDS)))
        self.reduction_count, self.reductions_done, self.phases_done = reduction_count, 0, 0
        self._locate()
        self.known: dict[Value, llvm.Value] = {
            step: self.header.row_length
            for step in program.steps
            if step.primitive is Primitive.ROW_LENGTH
        }
        for index, value in enumerate(program.inputs):
            if value.scope is not Scope.ELEMENT:
                self.known[value] = self._fetch(index, self.row_start, 1)()

    def run(self, stage: Stage) -> None:
        builder = self.builder
        if stage.kind is StageKind.REDUCE:
            self._learn(stage.reductions, self._reduce(stage.reductions))
        elif stage.kind is StageKind.ROW_VALUES:
            self._learn(stage.graph.outputs, self._evaluate(stage.graph.outputs, {}, 1))
        elif stage.kind is StageKind.ROW_RESULTS:
            is_first = builder.icmp_signed("==", builder.or_(self.member, self.slice), INDEX(0))
            with builder.if_then(builder.and_(self.has_row, is_first)):
                self._store_results(stage, self.row_start, {}, 1)
        else:
            with builder.if_then(self.has_row):
                self._map(stage)

    def _loop_word(self, loop: int) -> int:
        return _HEADER_WORDS + 2 * self.count + loop * (self.count + 2)

    def _locate(self) -> None:
        """Finds this thread's row, and its place in the row's crew."""
        builder, entry, header = self.builder, self.entry, self.header

        def divide(number: llvm.Value, divisor: llvm.Value) -> tuple[llvm.Value, llvm.Value]:
            divisor = builder.trunc(divisor, SMALL)
            return builder.udiv(number, divisor), builder.zext(builder.urem(number, divisor), INDEX)

        tile, self.slice = divide(entry.block, header.launched_slices)
        rest, across = divide(tile, header.tiles_across)
        thread = builder.zext(entry.thread, INDEX)
        self.member = builder.and_(
            builder.lshr(thread, header.crew_shift), builder.sub(header.crew_size, INDEX(1))
        )
        own_row = builder.and_(builder.lshr(thread, header.row_shift), header.row_mask)
        first_row = builder.mul(across, header.tile_rows)
        rows_left = builder.sub(entry.word(self._loop_word(_ACROSS)), first_row)
        row_count = minimum(builder, header.tile_rows, rows_left)
        # A crew without a row must reach each barrier too. It repeats the last, storing nothing.
        self.has_row = builder.icmp_signed("<", own_row, row_count)
        row = minimum(builder, own_row, builder.sub(row_count, INDEX(1)))
        self.row_number = builder.add(builder.mul(builder.zext(tile, INDEX), header.tile_rows), row)

        depth = builder.trunc(header.other_kept_depth, SMALL)
        offsets = entry.offsets_in_loops(rest, self._loop_word(_OTHERS), depth, self.count + 1)
        bases = [entry.word(_HEADER_WORDS + 2 * index) for index in range(self.count)]
        starts = list(map(builder.add, [*bases, INDEX(0)], offsets))
        self.row_start = self._move(starts, _ACROSS, builder.add(first_row, row))

    def _move(self, places: Values, loop: int, distance: llvm.Value) -> Values:
        """`places` holds each operand's address, and then the position."""
        builder = self.builder
        return [
            builder.add(place, builder.mul(distance, self.entry.word(word)))
            for word, place in enumerate(places, self._loop_word(loop) + 1)
        ]

    def _inner_stride(self, index: int) -> llvm.Value:
        return self.entry.word(self._loop_word(_INNER) + 1 + index)

    def _fetch(self, index: int, places: Values, lanes: int) -> Callable[[], llvm.Value]:
        builder, word = self.builder, _HEADER_WORDS + 2 * index
        is_number = builder.icmp_signed("==", self.entry.word(word), INDEX(0))
        is_single = builder.icmp_signed("==", self._inner_stride(index), INDEX(0))
        dtype, number = self.program.inputs[index].dtype, self.entry.word(word + 1)
        fetch = access.Fetch(self.entry, dtype, lanes, number, is_single)
        fetch.load(builder.inttoptr(places[index], GLOBAL), is_number, is_number)
        return fetch.finish

    def _positions(self, first: llvm.Value) -> llvm.Value:
        builder, lanes = self.builder, self.lanes
        if lanes == 1:
            return first
        step = splat(builder, builder.udiv(self._inner_stride(self.count), INDEX(lanes)), lanes)
        steps = builder.mul(step, step.type(list(range(lanes))))
        return builder.add(splat(builder, first, lanes), steps)

    def _fetch_elements(self, goals: Iterable[Value], places: Values) -> _Fetches:
        """What `goals` need of the elements at `places`."""
        indices = {value: index for index, value in enumerate(self.program.inputs)}
        return {
            step: self._fetch(indices[step], places, self.lanes)
            if step in indices
            else functools.partial(self._positions, places[-1])
            for step in Graph(tuple(self.known), tuple(goals)).steps
            if step.primitive in (Primitive.INPUT, Primitive.ROW_POSITION)
        }

    def _evaluate(self, goals: Iterable[Value], fetches: _Fetches, lanes: int) -> Values:
        given = {value: splat(self.builder, scalar, lanes) for value, scalar in self.known.items()}
        given |= {value: finish() for value, finish in fetches.items()}
        graph = Graph(tuple(given), tuple(goals))
        return self.entry.lowering(lanes).run(graph, list(given.values()))

    def _unroll_for(self, goals: Iterable[Value]) -> int:
        """A thread has few vectors of a typical row."""
        unroll = unroll_for(Graph(tuple(self.known), tuple(goals)))
        return unroll if self.lanes == 1 else max(unroll // 2, 1)

    def _learn(self, values: Iterable[Value], lowered: Values) -> None:
        self.known.update(zip(values, lowered, strict=True))

    def _store_results(self, stage: Stage, places: Values, fetches: _Fetches, lanes: int) -> None:
        results = self._evaluate(stage.graph.outputs, fetches, lanes)
        for index, result in zip(stage.result_indices, results, strict=True):
            pointer = self.builder.inttoptr(places[len(self.program.inputs) + index], GLOBAL)
            access.store(self.entry, self.program.outputs[index].dtype, lanes, result, pointer)

    def _sweep(
        self, visit_run: Callable[[Values, llvm.Value, llvm.Value, llvm.Value], None]
    ) -> None:
        """`visit_run(places, first, stop, step)` for this thread's part of each innermost loop."""
        builder, entry, header = self.builder, self.entry, self.header

        def own_slice(
            step: llvm.Value, length: llvm.Value, extent: llvm.Value, member: llvm.Value
        ) -> tuple[llvm.Value, llvm.Value]:
            first = builder.mul(self.slice, step)
            return builder.add(first, member), minimum(builder, builder.add(first, length), extent)

        inner_crew = builder.shl(INDEX(1), header.inner_crew_bits)
        inner = own_slice(
            header.inner_slice_step,
            header.inner_slice_length,
            entry.word(self._loop_word(_INNER)),
            builder.and_(self.member, builder.sub(inner_crew, INDEX(1))),
        )
        outer = own_slice(
            header.outer_slice_step,
            header.outer_slice_length,
            header.outer_extent,
            builder.lshr(self.member, header.inner_crew_bits),
        )
        skipped = builder.mul(builder.trunc(header.other_kept_depth, SMALL), SMALL(self.count + 2))
        table = builder.add(skipped, SMALL(self._loop_word(_OTHERS)))
        depth = builder.trunc(header.other_reduced_depth, SMALL)
        outer_crew = builder.lshr(header.crew_size, header.inner_crew_bits)
        with for_range(builder, *outer, outer_crew) as run:
            offsets = entry.offsets_in_loops(run, table, depth, self.count + 1)
            visit_run(list(map(builder.add, self.row_start, offsets)), *inner, inner_crew)

    def _map(self, stage: Stage) -> None:
        def visit_run(start: Values, first: llvm.Value, stop: llvm.Value, step: llvm.Value) -> None:
            def load(index: llvm.Value) -> tuple[Values, _Fetches]:
                places = self._move(start, _INNER, index)
                return places, self._fetch_elements(stage.graph.outputs, places)

            def store(item: tuple[Values, _Fetches]) -> None:
                self._store_results(stage, *item, self.lanes)

            unroll = self._unroll_for(stage.graph.outputs)
            self.entry.share_out(first, stop, step, unroll, load, store)

        self._sweep(visit_run)

    def _reduce(self, reductions: Sequence[Value]) -> Values:
        builder, header = self.builder, self.header
        totals = Totals(self.entry, reductions)
        # Rows that are not sliced have a negative phase.
        phase = INDEX(self.phases_done)
        with builder.if_else(builder.icmp_signed(">", header.phase, phase)) as (is_past, is_due):
            with (
                is_past,
                for_range(builder, self.member, header.slice_count, header.crew_size) as i,
            ):
                totals.add(totals.load(self._workspace_of(i)))
            with is_due:
                self._sweep(functools.partial(self._reduce_run, totals))
        pooled = totals.pool(header.crew_shift, header.crew_size)
        with builder.if_then(builder.icmp_signed("==", header.phase, phase)):
            is_first = builder.icmp_signed("==", self.member, INDEX(0))
            with builder.if_then(builder.and_(self.has_row, is_first)):
                totals.store(pooled, self._workspace_of(self.slice))
            builder.ret_void()
        self.phases_done += 1
        self.reductions_done += len(reductions)
        return pooled

    def _workspace_of(self, slice_number: llvm.Value) -> llvm.Value:
        builder, header = self.builder, self.header
        part = builder.add(builder.mul(self.row_number, header.slice_count), slice_number)
        slot = builder.add(
            builder.mul(part, INDEX(self.reduction_count)), INDEX(self.reductions_done)
        )
        address = builder.add(header.workspace, builder.mul(slot, INDEX(SLOT_BYTES)))
        return builder.inttoptr(address, GLOBAL)

    def _reduce_run(
        self,
        totals: Totals,
        start: Values,
        first: llvm.Value,
        stop: llvm.Value,
        step: llvm.Value,
    ) -> None:
        builder, goals = self.builder, tuple(r.operands[0] for r in totals.reductions)
        unroll, last = self._unroll_for(goals), builder.sub(stop, INDEX(1))

        def terms(fetches: _Fetches) -> Values:
            return totals.fold(self._evaluate(goals, fetches, self.lanes), self.lanes)

        with for_range(builder, first, stop, builder.mul(step, INDEX(unroll))) as base:
            later = [builder.add(base, builder.mul(step, INDEX(turn))) for turn in range(1, unroll)]
            # As in Entry.share_out, but what lies past the end counts as the identity.
            loaded = [
                self._fetch_elements(goals, self._move(start, _INNER, index))
                for index in (base, *(minimum(builder, index, last) for index in later))
            ]
            run = terms(loaded[0])
            for index, fetches in zip(later, loaded[1:], strict=True):
                counted = functools.partial(builder.select, builder.icmp_signed("<", index, stop))
                run = totals.combine(run, list(map(counted, terms(fetches), totals.identities)))
            totals.add(run)
