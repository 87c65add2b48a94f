"""The one loop that serves every broadcast schedule: `ElementwiseLoop` in elementwise.h.

An input that is one value a row is spread over a vector on the stack, and its offsets are masked
to zero. That spares a copy of the loop for each combination of such inputs.
"""

import dataclasses

from llvmlite import ir as llvm

from opwright.emit.control_flow import INDEX, POINTER, advance, for_range, maximum
from opwright.emit.lowering import Lowering, stored_type
from opwright.ir import DType, Graph
from targets.host.machine import InstructionSet, define_function
from targets.host.paired_bfloat16 import pair_up

_CACHE_LINE = 64
# Rows this long are stored aligned, which streaming relies on.
_ALIGNED_ROW_BYTES = 384
# How many registers the widest value of one step fills.
_UNROLL = 4


@dataclasses.dataclass(frozen=True)
class _Cursor:
    """Where one operand's row starts, and the mask for its column numbers."""

    dtype: DType
    pointer: llvm.Value
    column_mask: llvm.Value


@dataclasses.dataclass(frozen=True)
class _Row:
    inputs: list[_Cursor]
    outputs: list[_Cursor]


def emit_elementwise_loop(
    module: llvm.Module, stem: str, graph: Graph, isa: InstructionSet
) -> None:
    builder = define_function(module, stem, isa, [POINTER, INDEX, INDEX, INDEX])
    _Loop(builder, graph, isa).emit(*builder.function.args)


class _Loop:
    def __init__(self, builder: llvm.IRBuilder, graph: Graph, isa: InstructionSet) -> None:
        widest = max(value.dtype.size for value in (*graph.inputs, *graph.steps))
        # Long bodies have enough to overlap, and would only spill.
        unroll = _UNROLL if len(graph.steps) < 16 else _UNROLL // 2
        lanes = min(isa.vector_bytes, unroll * isa.vector_bytes // widest)
        self.builder = builder
        self.graph = graph
        self.paired = pair_up(graph)
        self.scalar = Lowering(builder, 1, isa.converts_float16)
        # One register of output for the ends of a row, and several for its middle.
        narrow_lanes = min(lanes, isa.vector_bytes // graph.outputs[0].dtype.size)
        self.narrow = Lowering(builder, narrow_lanes, isa.converts_float16)
        self.wide = Lowering(builder, lanes, isa.converts_float16)
        self.store_alignment = narrow_lanes * graph.outputs[0].dtype.size

    def emit(
        self, planes: llvm.Value, rows: llvm.Value, columns: llvm.Value, streams: llvm.Value
    ) -> None:
        builder, input_count = self.builder, len(self.graph.inputs)
        dtypes = [value.dtype for value in (*self.graph.inputs, *self.graph.outputs)]
        spreads = [
            builder.alloca(self.wide.vector_of(stored_type(d))) for d in dtypes[:input_count]
        ]
        for spread in spreads:
            spread.align = _CACHE_LINE
        fields = [
            [
                builder.load(advance(builder, planes, INDEX(8 * (3 * operand + field))), typ=kind)
                for field, kind in enumerate((POINTER, INDEX, INDEX))
            ]
            for operand in range(len(dtypes))
        ]
        is_long = builder.icmp_signed(">=", columns, INDEX(self.narrow.lanes))
        is_streaming = builder.icmp_signed("!=", streams, INDEX(0))

        with for_range(builder, INDEX(0), rows) as row:
            cursors = [
                _Cursor(dtype, advance(builder, data, builder.mul(row, row_bytes)), mask)
                for dtype, (data, row_bytes, mask) in zip(dtypes, fields, strict=True)
            ]
            inputs, outputs = cursors[:input_count], cursors[input_count:]
            with builder.if_else(is_long, likely=True) as (long_row, short_row):
                with long_row:
                    spread_inputs = list(map(self._spread, inputs, spreads))
                    self._long_row(_Row(spread_inputs, outputs), columns, is_streaming)
                with short_row, for_range(builder, INDEX(0), columns) as column:
                    self._store(outputs, column, self._compute(self.scalar, inputs, column))
        builder.ret_void()

    def _long_row(self, row: _Row, columns: llvm.Value, is_streaming: llvm.Value) -> None:
        builder = self.builder
        before, aligned_from = builder.block, _ALIGNED_ROW_BYTES // row.outputs[0].dtype.size
        with builder.if_then(builder.icmp_signed(">=", columns, INDEX(aligned_from))):
            done = self._align(row)
            if len(row.outputs) == 1:
                done = self._whole_vectors(
                    row, done, builder.select(is_streaming, columns, done), streams=True
                )
            aligned = builder.block
        start = builder.phi(INDEX)
        start.add_incoming(INDEX(0), before)
        start.add_incoming(done, aligned)
        with builder.if_then(builder.icmp_signed("<", start, columns), likely=True):
            last = builder.sub(columns, INDEX(self.narrow.lanes))
            start = self._whole_vectors(row, start, last)
            self._ragged_end(row, last, start, last)

    def _align(self, row: _Row) -> llvm.Value:
        """Runs up to a column where the output is aligned, and returns it."""
        builder, output = self.builder, row.outputs[0]
        size = output.dtype.size
        lacking = builder.neg(builder.ptrtoint(output.pointer, INDEX))
        lacking = builder.and_(lacking, INDEX(self.store_alignment - 1))
        first = builder.lshr(lacking, INDEX(size.bit_length() - 1))
        peels = builder.icmp_signed(">", first, INDEX(0))
        after = builder.add(first, INDEX(self.narrow.lanes))
        with builder.if_then(peels):
            self._ragged_end(row, INDEX(0), first, after)
        return builder.select(peels, after, INDEX(0))

    def _ragged_end(
        self, row: _Row, column: llvm.Value, start: llvm.Value, stop: llvm.Value
    ) -> None:
        """The vector at `column`, and those from `start` to `stop`, one of which it may overlap.

        It is computed before they are stored, so that an in-place op still sees its inputs.
        """
        results = self._compute(self.narrow, row.inputs, column)
        with for_range(self.builder, start, stop, self.narrow.lanes) as other:
            self._store(row.outputs, other, self._compute(self.narrow, row.inputs, other))
        self._store(row.outputs, column, results)

    def _whole_vectors(
        self, row: _Row, start: llvm.Value, limit: llvm.Value, *, streams: bool = False
    ) -> llvm.Value:
        """As many as fit between `start` and `limit`. Returns the column after them."""
        builder, lowering = self.builder, self.wide
        length = builder.and_(builder.sub(limit, start), INDEX(-lowering.lanes))
        stop = builder.add(start, maximum(builder, length, INDEX(0)))
        with for_range(builder, start, stop, lowering.lanes) as column:
            stores = self._store(row.outputs, column, self._compute(lowering, row.inputs, column))
            for store in stores if streams else ():
                store.align = self.store_alignment
                store.set_metadata(
                    "nontemporal", builder.module.add_metadata([llvm.IntType(32)(1)])
                )
        return stop

    def _spread(self, cursor: _Cursor, spread: llvm.Value) -> _Cursor:
        builder, element = self.builder, stored_type(cursor.dtype)
        is_single = builder.icmp_signed("==", cursor.column_mask, INDEX(0))
        with builder.if_then(is_single):
            blank = self.wide.vector_of(element)(llvm.Undefined)
            first = builder.insert_element(
                blank, builder.load(cursor.pointer, align=1, typ=element), INDEX(0)
            )
            zeros = llvm.VectorType(llvm.IntType(32), self.wide.lanes)(None)
            builder.store(builder.shuffle_vector(first, blank, zeros), spread, align=_CACHE_LINE)
        pointer = builder.select(is_single, builder.bitcast(spread, POINTER), cursor.pointer)
        return _Cursor(cursor.dtype, pointer, cursor.column_mask)

    def _compute(
        self, lowering: Lowering, inputs: list[_Cursor], column: llvm.Value
    ) -> list[llvm.Value]:
        builder = self.builder
        graph = self.graph
        if self.paired and lowering.lanes > 1:
            graph, lowering = self.paired, dataclasses.replace(lowering, lanes=lowering.lanes // 2)
        loaded = []
        for cursor, value in zip(inputs, graph.inputs, strict=True):
            offset = builder.mul(builder.and_(column, cursor.column_mask), INDEX(cursor.dtype.size))
            kind = lowering.vector_of(stored_type(value.dtype))
            loaded.append(builder.load(advance(builder, cursor.pointer, offset), align=1, typ=kind))
        return lowering.run(graph, loaded)

    def _store(
        self, outputs: list[_Cursor], column: llvm.Value, results: list[llvm.Value]
    ) -> list[llvm.Instruction]:
        builder = self.builder
        offsets = [builder.mul(column, INDEX(cursor.dtype.size)) for cursor in outputs]
        return [
            builder.store(result, advance(builder, cursor.pointer, offset), align=1)
            for cursor, offset, result in zip(outputs, offsets, results, strict=True)
        ]
