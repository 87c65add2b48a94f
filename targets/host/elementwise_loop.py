"""The one loop that serves every broadcast schedule: `ElementwiseLoop` in elementwise.h.

An input that is one value a row is spread over a vector on the stack, and its offsets are masked
to zero. That spares a copy of the loop for each combination of such inputs.
"""

from dataclasses import dataclass

from llvmlite import ir as llvm

from opwright.emit.control_flow import INDEX, POINTER, advance, for_range
from opwright.emit.lowering import Lowering, stored_type
from opwright.ir import DType, Graph
from targets.host.machine import InstructionSet, define_function

_CACHE_LINE = 64
# How many registers the widest value of one step fills.
_UNROLL = 4


@dataclass(frozen=True)
class _Cursor:
    """Where one operand's row starts, and the mask for its column numbers."""

    dtype: DType
    pointer: llvm.Value
    column_mask: llvm.Value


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
        self.builder = builder
        self.graph = graph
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
                    self._long_row(spread_inputs, outputs, columns, is_streaming)
                with short_row, for_range(builder, INDEX(0), columns) as column:
                    self._store(outputs, column, self._compute(self.scalar, inputs, column))
        builder.ret_void()

    def _long_row(
        self,
        inputs: list[_Cursor],
        outputs: list[_Cursor],
        columns: llvm.Value,
        is_streaming: llvm.Value,
    ) -> None:
        builder = self.builder
        # The last vector overlaps the one before. It is computed first, so that an in-place op
        # still sees its inputs.
        last = builder.sub(columns, INDEX(self.lanes))
        tail = self._compute(self.vector, inputs, last)
        if len(outputs) > 1:
            self._cached(inputs, outputs, INDEX(0), last)
        else:
            with builder.if_else(is_streaming, likely=False) as (streaming, cached):
                with streaming:
                    self._streamed(inputs, outputs[0], columns)
                with cached:
                    self._cached(inputs, outputs, INDEX(0), last)
        self._store(outputs, last, tail)

    def _cached(
        self, inputs: list[_Cursor], outputs: list[_Cursor], start: llvm.Value, stop: llvm.Value
    ) -> None:
        with for_range(self.builder, start, stop, self.lanes) as column:
            self._store(outputs, column, self._compute(self.vector, inputs, column))

    def _streamed(self, inputs: list[_Cursor], output: _Cursor, columns: llvm.Value) -> None:
        """Writes whole cache lines past the cache, and the ragged ends through it."""
        builder, size = self.builder, output.dtype.size
        step = max(self.lanes, _CACHE_LINE // size)
        misalignment = builder.neg(builder.ptrtoint(output.pointer, INDEX))
        first = builder.lshr(
            builder.and_(misalignment, INDEX(_CACHE_LINE - 1)), INDEX(size.bit_length() - 1)
        )
        end = builder.add(first, builder.and_(builder.sub(columns, first), INDEX(-step)))
        self._cached(inputs, [output], INDEX(0), first)
        with for_range(builder, first, end, self.lanes) as column:
            (result,) = self._compute(self.vector, inputs, column)
            address = advance(builder, output.pointer, builder.mul(column, INDEX(size)))
            store = builder.store(result, address, align=min(_CACHE_LINE, self.lanes * size))
            store.set_metadata("nontemporal", builder.module.add_metadata([llvm.IntType(32)(1)]))
        self._cached(inputs, [output], end, builder.sub(columns, INDEX(self.lanes)))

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
        loaded = []
        for cursor in inputs:
            offset = builder.mul(builder.and_(column, cursor.column_mask), INDEX(cursor.dtype.size))
            kind = lowering.wide(stored_type(cursor.dtype))
            loaded.append(builder.load(advance(builder, cursor.pointer, offset), align=1, typ=kind))
        return lowering.run(self.graph, loaded)

    def _store(self, outputs: list[_Cursor], column: llvm.Value, results: list[llvm.Value]) -> None:
        for cursor, result in zip(outputs, results, strict=True):
            offset = self.builder.mul(column, INDEX(cursor.dtype.size))
            self.builder.store(result, advance(self.builder, cursor.pointer, offset), align=1)
