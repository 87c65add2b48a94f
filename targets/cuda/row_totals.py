"""What a thread has found of a row's reductions, and how the row's threads pool that."""

import functools
import math
from collections.abc import Callable, Sequence

from llvmlite import ir as llvm

from opwright.emit.control_flow import INDEX, advance, fold_range, maximum, minimum
from opwright.emit.lowering import stored_type
from opwright.ir import Graph, Primitive, Value, rows, where
from opwright.targets.cuda.machine import SMALL, WARP, Entry

# What a value takes in shared memory and in the workspace, as in rows.cpp.
SLOT_BYTES = 8

Values = Sequence[llvm.Value]


def _is_compensated(reduction: Value) -> bool:
    return reduction.primitive is Primitive.ROW_SUM and reduction.is_float


def _add_compensated(total: Value, excess: Value, term: Value) -> tuple[Value, Value]:
    """Kahan's step, which keeps a thread's error from growing with its share of the row."""
    term = term - excess
    grown = total + term
    excess = (grown - total) - term
    return grown, where(abs(excess) < math.inf, excess, 0)


class Totals:
    """One thread's running results for the reductions of a sweep."""

    def __init__(self, entry: Entry, reductions: Sequence[Value]) -> None:
        self.entry, self.builder, self.reductions = entry, entry.builder, reductions
        self.lowering = entry.lowering(1)
        self.identities = self.lowering.run(Graph((), tuple(map(rows.identity, reductions))), [])
        self._totals = [entry.variable(identity.type) for identity in self.identities]
        self._excesses = {
            r: entry.variable(stored_type(r.dtype)) for r in reductions if _is_compensated(r)
        }
        self._reset(self.identities)
        for reduction, excess in self._excesses.items():
            self.builder.store(stored_type(reduction.dtype)(0), excess)

    def _values(self) -> Values:
        return list(map(self.builder.load, self._totals))

    def _reset(self, values: Values) -> None:
        for value, total in zip(values, self._totals, strict=True):
            self.builder.store(value, total)

    def add(self, terms: Values) -> None:
        for reduction, total, term in zip(self.reductions, self._totals, terms, strict=True):
            excess = self._excesses.get(reduction)
            state = [total] if excess is None else [total, excess]
            body = (
                functools.partial(rows.combine, reduction) if excess is None else _add_compensated
            )
            updated = self._apply(body, reduction, [*map(self.builder.load, state), term])
            for value, variable in zip(updated, state, strict=True):
                self.builder.store(value, variable)

    def combine(self, left: Values, right: Values) -> Values:
        return [
            self._apply(functools.partial(rows.combine, reduction), reduction, pair)[0]
            for reduction, *pair in zip(self.reductions, left, right, strict=True)
        ]

    def fold(self, vectors: Values, lanes: int) -> Values:
        """Combines each vector's lanes, in pairs."""
        if lanes == 1:
            return vectors
        parts: list[Values] = [
            [self.builder.extract_element(vector, SMALL(lane)) for vector in vectors]
            for lane in range(lanes)
        ]
        while len(parts) > 1:
            parts = list(map(self.combine, parts[::2], parts[1::2]))
        return parts[0]

    def pool(self, crew_shift: llvm.Value, crew_size: llvm.Value) -> Values:
        """Gives each thread its whole crew's totals, combined in an order that never changes.

        A crew's threads differ only in a run of their numbers' bits, from bit `crew_shift` up.
        """
        builder, entry = self.builder, self.entry
        nearest = builder.shl(INDEX(1), crew_shift)
        span = builder.mul(nearest, crew_size)

        def swap(bit: llvm.Value, own: list[llvm.Value]) -> Values:
            distance = builder.shl(SMALL(1), builder.trunc(bit, SMALL))
            return self.combine(own, [entry.exchange(value, distance) for value in own])

        stop_bit = builder.cttz(minimum(builder, span, INDEX(WARP)), llvm.IntType(1)(1))
        in_warp = fold_range(builder, crew_shift, stop_bit, 1, self._values(), swap)
        self._reset(in_warp)

        def slots_of(thread: llvm.Value) -> llvm.Value:
            offset = builder.mul(thread, INDEX(len(self.reductions) * SLOT_BYTES))
            return advance(builder, entry.shared_memory, offset)

        def take(thread: llvm.Value, own: list[llvm.Value]) -> Values:
            return self.combine(own, self.load(slots_of(thread)))

        # Each reads its counterparts in all of the crew's warps.
        step = maximum(builder, nearest, INDEX(WARP))
        with builder.if_then(builder.icmp_signed("<", step, span)):
            thread = builder.zext(entry.thread, INDEX)
            self.store(in_warp, slots_of(thread))
            entry.barrier()
            first = builder.and_(thread, builder.not_(builder.sub(span, step)))
            stop = builder.add(builder.and_(first, builder.neg(span)), span)
            self._reset(fold_range(builder, first, stop, step, self.identities, take))
            entry.barrier()
        return self._values()

    def load(self, slots: llvm.Value) -> Values:
        return [
            self.builder.load(self._slot(slots, index), align=SLOT_BYTES, typ=identity.type)
            for index, identity in enumerate(self.identities)
        ]

    def store(self, values: Values, slots: llvm.Value) -> None:
        for index, value in enumerate(values):
            self.builder.store(value, self._slot(slots, index), align=SLOT_BYTES)

    def _slot(self, slots: llvm.Value, index: int) -> llvm.Value:
        return advance(self.builder, slots, INDEX(index * SLOT_BYTES))

    def _apply(
        self, body: Callable[..., Value | tuple[Value, ...]], reduction: Value, inputs: Values
    ) -> Values:
        return self.lowering.run(Graph.trace(body, [reduction.dtype] * len(inputs)), inputs)
