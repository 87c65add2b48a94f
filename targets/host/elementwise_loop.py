"""The one loop that serves every broadcast schedule."""

from llvmlite import ir as llvm

from opwright.emit.control_flow import INDEX, advance, for_range
from opwright.ir import Graph
from targets.host.loop_frame import UNROLL, LoopFrame, Plane
from targets.host.machine import InstructionSet
from targets.host.paired_bfloat16 import pair_up

# Rows this long are stored aligned, which streaming relies on.
_ALIGNED_ROW_BYTES = 384


def emit_elementwise_loop(
    module: llvm.Module, stem: str, graph: Graph, isa: InstructionSet, unroll: int = UNROLL
) -> None:
    """With an `unroll` of 0 it is scalar code, which compiles soonest."""
    frame = LoopFrame(module, stem, isa, graph, [output.dtype for output in graph.outputs])
    _Loop(frame, unroll).emit()
    frame.finish()


class _Loop:
    def __init__(self, frame: LoopFrame, unroll: int) -> None:
        self.frame, self.builder = frame, frame.builder
        unroll = min(unroll, frame.unroll)
        vector_bytes, self.output_bytes = frame.isa.vector_bytes, frame.outputs[0].dtype.size
        # One register of output for the ends of a row, and several for its middle.
        self.wide = max(1, min(vector_bytes, unroll * vector_bytes // frame.widest))
        self.narrow = min(self.wide, vector_bytes // self.output_bytes)
        self.paired = pair_up(frame.body)

    def emit(self) -> None:
        frame, builder = self.frame, self.builder
        is_long = builder.icmp_signed(">=", frame.columns, INDEX(self.narrow))
        with for_range(builder, INDEX(0), frame.rows) as row:
            inputs = [frame.from_row(plane, row) for plane in frame.inputs]
            outputs = [frame.from_row(plane, row) for plane in frame.outputs]
            if self.wide == 1:
                self._whole_vectors(inputs, outputs, INDEX(0), 1)
            else:
                with builder.if_else(is_long, likely=True) as (long_row, short_row):
                    with long_row:
                        self._long_row([frame.spread(x, self.wide) for x in inputs], outputs)
                    with short_row:
                        self._whole_vectors(inputs, outputs, INDEX(0), 1)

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
