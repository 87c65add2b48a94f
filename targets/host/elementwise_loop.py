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
_ALIGNED_ROW_BYTES = 512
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
        self.lanes = min(isa.vector_bytes, unroll * isa.vector_bytes // widest)
        self.vector_bytes = isa.vector_bytes
        self.builder = builder
        self.graph = graph
        self.paired = pair_up(graph)
        self.scalar = Lowering(builder, 1, isa.converts_float16)
        self.vector = Lowering(builder, self.lanes, isa.converts_float16)

    def emit(
        self, planes: llvm.Value, rows: llvm.Value, columns: llvm.Value, streams: llvm.Value
    ) -> None:
        builder, input_count = self.builder, len(self.graph.inputs)
        dtypes = [value.dtype for value in (*self.graph.inputs, *self.graph.outputs)]
        spreads = [builder.alloca(self.vector.wide(stored_type(d))) for d in dtypes[:input_count]]
        for spread in spreads:
            spread.align = _CACHE_LINE
        fields = [
            [
                builder.load(advance(builder, planes, INDEX(8 * (3 * operand + field))), typ=kind)
                for field, kind in enumerate((POINTER, INDEX, INDEX))
            ]
            for operand in range(len(dtypes))
        ]
        is_long = builder.icmp_signed(">=", columns, INDEX(self.lanes))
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
        builder, lanes = self.builder, INDEX(self.lanes)
        start = self._align(row, columns)
        if len(row.outputs) == 1:
            end = builder.add(start, builder.and_(builder.sub(columns, start), INDEX(-self.lanes)))
            end = builder.select(is_streaming, end, start)
            self._stream(row, start, end)
            start = end
        with builder.if_then(builder.icmp_signed("<", start, columns), likely=True):
            last = builder.sub(columns, lanes)
            whole = builder.and_(builder.sub(last, start), INDEX(-self.lanes))
            seam = builder.add(start, maximum(builder, whole, INDEX(0)))
            self._vectors(row, start, seam)
            self._ragged_end(row, last, seam, last)

    def _align(self, row: _Row, columns: llvm.Value) -> llvm.Value:
        """Runs up to a column where the output is aligned, if the row is long enough to gain."""
        builder, output = self.builder, row.outputs[0]
        size = output.dtype.size
        lacking = builder.neg(builder.ptrtoint(output.pointer, INDEX))
        lacking = builder.and_(lacking, INDEX(self._store_alignment(output) - 1))
        first = builder.lshr(lacking, INDEX(size.bit_length() - 1))
        peels = builder.and_(
            builder.icmp_signed(">", first, INDEX(0)),
            builder.icmp_signed(">=", columns, INDEX(_ALIGNED_ROW_BYTES // size)),
        )
        after = builder.add(first, INDEX(self.lanes))
        with builder.if_then(peels):
            self._ragged_end(row, INDEX(0), first, after)
        return builder.select(peels, after, INDEX(0))

    def _ragged_end(
        self, row: _Row, column: llvm.Value, start: llvm.Value, stop: llvm.Value
    ) -> None:
        """The vector at `column`, and those from `start` to `stop`, which it overlaps.

        It is computed before they are stored, so that an in-place op still sees its inputs.
        """
        results = self._compute(self.vector, row.inputs, column)
        self._vectors(row, start, stop)
        self._store(row.outputs, column, results)

    def _vectors(self, row: _Row, start: llvm.Value, stop: llvm.Value) -> None:
        with for_range(self.builder, start, stop, self.lanes) as column:
            self._store(row.outputs, column, self._compute(self.vector, row.inputs, column))

    def _stream(self, row: _Row, start: llvm.Value, stop: llvm.Value) -> None:
        builder, (output,) = self.builder, row.outputs
        with for_range(builder, start, stop, self.lanes) as column:
            (result,) = self._compute(self.vector, row.inputs, column)
            address = advance(
                builder, output.pointer, builder.mul(column, INDEX(output.dtype.size))
            )
            store = builder.store(result, address, align=self._store_alignment(output))
            store.set_metadata("nontemporal", builder.module.add_metadata([llvm.IntType(32)(1)]))

    def _store_alignment(self, output: _Cursor) -> int:
        return min(self.vector_bytes, self.lanes * output.dtype.size)

    def _spread(self, cursor: _Cursor, spread: llvm.Value) -> _Cursor:
        builder, element = self.builder, stored_type(cursor.dtype)
        is_single = builder.icmp_signed("==", cursor.column_mask, INDEX(0))
        with builder.if_then(is_single):
            blank = self.vector.wide(element)(llvm.Undefined)
            first = builder.insert_element(
                blank, builder.load(cursor.pointer, align=1, typ=element), INDEX(0)
            )
            zeros = llvm.VectorType(llvm.IntType(32), self.lanes)(None)
            builder.store(builder.shuffle_vector(first, blank, zeros), spread, align=_CACHE_LINE)
        pointer = builder.select(is_single, builder.bitcast(spread, POINTER), cursor.pointer)
        return _Cursor(cursor.dtype, pointer, cursor.column_mask)

    def _compute(
        self, lowering: Lowering, inputs: list[_Cursor], column: llvm.Value
    ) -> list[llvm.Value]:
        builder = self.builder
        graph = self.graph
        if self.paired and lowering is self.vector:
            graph, lowering = self.paired, dataclasses.replace(lowering, lanes=self.lanes // 2)
        loaded = []
        for cursor, value in zip(inputs, graph.inputs, strict=True):
            offset = builder.mul(builder.and_(column, cursor.column_mask), INDEX(cursor.dtype.size))
            kind = lowering.wide(stored_type(value.dtype))
            loaded.append(builder.load(advance(builder, cursor.pointer, offset), align=1, typ=kind))
        return lowering.run(graph, loaded)

    def _store(self, outputs: list[_Cursor], column: llvm.Value, results: list[llvm.Value]) -> None:
        for cursor, result in zip(outputs, results, strict=True):
            offset = self.builder.mul(column, INDEX(cursor.dtype.size))
            self.builder.store(result, advance(self.builder, cursor.pointer, offset), align=1)
