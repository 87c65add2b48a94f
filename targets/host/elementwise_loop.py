"""The one loop that serves every broadcast schedule."""

from llvmlite import ir as llvm

from opwright.emit.control_flow import INDEX, advance, for_range
from opwright.emit.lowering import stored_type
from opwright.ir import Graph
from opwright.targets.host.loop_frame import UNROLL, LoopFrame, Plane
from opwright.targets.host.machine import InstructionSet
from opwright.targets.host.paired_bfloat16 import pair_up

# Rows this long are stored aligned, which streaming relies on.
_ALIGNED_ROW_BYTES = 384
_STEPPED_LANES = 4
_COSTLIEST_STEPPED = 3


def follows_steps(graph: Graph) -> bool:
    """Whether the loop should reach a stepped output itself: staging would outweigh the work."""
    return graph.cost <= _COSTLIEST_STEPPED and all(v.dtype.size >= 4 for v in graph.outputs)


def emit_elementwise_loop(
    module: llvm.Module, stem: str, graph: Graph, isa: InstructionSet, unroll: int = UNROLL
) -> None:
    """With an `unroll` of 0 it is scalar code, which compiles soonest."""
    frame = LoopFrame(module, stem, isa, graph, [output.dtype for output in graph.outputs])
    _Loop(frame, unroll, follows_steps(graph)).emit()
    frame.finish()


class _Loop:
    def __init__(self, frame: LoopFrame, unroll: int, steps: bool) -> None:
        self.frame, self.builder, self.steps = frame, frame.builder, steps
        unroll = min(unroll, frame.unroll)
        vector_bytes, self.output_bytes = frame.isa.vector_bytes, frame.outputs[0].dtype.size
        # One register of output for the ends of a row, and several for its middle.
        self.wide = max(1, min(vector_bytes, unroll * vector_bytes // frame.widest))
        self.narrow = min(self.wide, vector_bytes // self.output_bytes)
        self.paired = pair_up(frame.body)

    def emit(self) -> None:
        frame, builder = self.frame, self.builder
        if self.wide == 1:
            with for_range(builder, INDEX(0), frame.rows) as row:
                self._whole_vectors(*self._planes_from(row), INDEX(0), 1)
            return
        is_long = builder.icmp_signed(">=", frame.columns, INDEX(self.narrow))
        with builder.if_else(is_long, likely=True) as (long_rows, short_rows):
            with long_rows, for_range(builder, INDEX(0), frame.rows) as row:
                inputs, outputs = self._planes_from(row)
                self._long_row([frame.spread(x, self.wide) for x in inputs], outputs)
            with short_rows, for_range(builder, INDEX(0), frame.columns) as column:
                self._down_column(column)

    def _planes_from(self, row: llvm.Value) -> tuple[list[Plane], list[Plane]]:
        frame = self.frame
        return (
            [frame.from_row(plane, row) for plane in frame.inputs],
            [frame.from_row(plane, row) for plane in frame.outputs],
        )

    def _down_column(self, column: llvm.Value) -> None:
        frame, builder = self.frame, self.builder
        done = builder.and_(frame.rows, INDEX(-_STEPPED_LANES)) if self.steps else INDEX(0)
        if self.steps:
            with for_range(builder, INDEX(0), done, _STEPPED_LANES) as row:
                self._lane_by_lane(row, column)
        with for_range(builder, done, frame.rows) as row:
            inputs, outputs = self._planes_from(row)
            frame.store(outputs, column, self._compute(inputs, column, 1))

    def _lane_by_lane(self, row: llvm.Value, column: llvm.Value) -> None:
        """One vector from several rows. Scalar code would turn a choice into a branch."""
        frame, builder, lanes = self.frame, self.builder, _STEPPED_LANES
        rows = [self._planes_from(builder.add(row, INDEX(lane))) for lane in range(lanes)]
        loaded = []
        for planes in zip(*(inputs for inputs, _ in rows), strict=True):
            vector = llvm.VectorType(stored_type(planes[0].dtype), lanes)(llvm.Undefined)
            for lane, plane in enumerate(planes):
                vector = builder.insert_element(vector, frame.load(plane, column, 1), INDEX(lane))
            loaded.append(vector)
        results = frame.lowering(lanes).run(frame.body, [*loaded, *frame.hoisted(lanes)])
        for lane, (_, outputs) in enumerate(rows):
            frame.store(outputs, column, [builder.extract_element(x, INDEX(lane)) for x in results])

    def _long_row(self, inputs: list[Plane], outputs: list[Plane]) -> None:
        """Whole vectors from an aligned column, and at each ragged end one that overlaps them.

        The ends are computed first and stored last, so that an in-place op still sees its inputs.
        """
        frame, builder = self.frame, self.builder
        first = self._aligned_column(outputs[0])
        last = builder.sub(frame.columns, INDEX(self.narrow))
        left_over = builder.and_(builder.sub(frame.columns, first), INDEX(self.narrow - 1))
        has_head, has_tail = (builder.icmp_signed("!=", x, INDEX(0)) for x in (first, left_over))
        ends = (
            builder.select(has_head, INDEX(0), INDEX(1)),
            builder.select(has_tail, INDEX(2), INDEX(1)),
        )
        sizes = [self.narrow * plane.dtype.size for plane in outputs]
        held = [frame.variable(llvm.IntType(8), 2 * size) for size in sizes]

        def holders(end: llvm.Value) -> list[llvm.Value]:
            return [
                advance(builder, memory, builder.mul(end, INDEX(size)))
                for memory, size in zip(held, sizes, strict=True)
            ]

        with for_range(builder, *ends) as end:
            results = self._compute(inputs, builder.mul(end, last), self.narrow)
            for result, holder in zip(results, holders(end), strict=True):
                builder.store(result, holder)
        done = self._whole_vectors(inputs, outputs, first, self.wide)
        if self.narrow < self.wide:
            self._whole_vectors(inputs, outputs, done, self.narrow)
        for end, (exists, column) in enumerate([(has_head, INDEX(0)), (has_tail, last)]):
            with builder.if_then(exists):
                pairs = zip(results, holders(INDEX(end)), strict=True)
                frame.store(outputs, column, [builder.load(at, typ=x.type) for x, at in pairs])

    def _aligned_column(self, output: Plane) -> llvm.Value:
        builder = self.builder
        lacking = builder.neg(builder.ptrtoint(output.data, INDEX))
        lacking = builder.and_(lacking, INDEX(self.narrow * self.output_bytes - 1))
        column = builder.lshr(lacking, INDEX(self.output_bytes.bit_length() - 1))
        shortest = INDEX(_ALIGNED_ROW_BYTES // self.output_bytes)
        return builder.select(
            builder.icmp_signed(">=", self.frame.columns, shortest), column, INDEX(0)
        )

    def _whole_vectors(
        self, inputs: list[Plane], outputs: list[Plane], start: llvm.Value, lanes: int
    ) -> llvm.Value:
        """As many as fit in the row from `start`. Returns the column after them."""
        frame, builder = self.frame, self.builder
        stop = builder.add(start, builder.and_(builder.sub(frame.columns, start), INDEX(-lanes)))
        with for_range(builder, start, stop, lanes) as column:
            results = self._compute(inputs, column, lanes)
            if lanes == self.wide and len(outputs) == 1 and self.narrow * self.output_bytes >= 16:
                self._store_or_stream(outputs, column, results)
            else:
                frame.store(outputs, column, results)
        return stop

    def _store_or_stream(
        self, outputs: list[Plane], column: llvm.Value, results: list[llvm.Value]
    ) -> None:
        frame, builder = self.frame, self.builder
        streams = builder.icmp_signed("!=", frame.streams, INDEX(0))
        with builder.if_else(streams, likely=False) as (past_the_cache, through_it):
            with past_the_cache:
                (store,) = frame.store(outputs, column, results)
                store.align = self.narrow * self.output_bytes
                store.set_metadata(
                    "nontemporal", builder.module.add_metadata([llvm.IntType(32)(1)])
                )
            with through_it:
                frame.store(outputs, column, results)

    def _compute(self, inputs: list[Plane], column: llvm.Value, lanes: int) -> list[llvm.Value]:
        frame, graph = self.frame, self.frame.body
        if self.paired and lanes > 1:
            graph, lanes = self.paired, lanes // 2
        loaded = [
            frame.load(plane, column, lanes, value.dtype)
            for plane, value in zip(inputs, graph.inputs, strict=False)
        ]
        return frame.lowering(lanes).run(graph, [*loaded, *frame.hoisted(lanes)])
