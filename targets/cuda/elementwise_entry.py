"""An elementwise graph as a PTX entry that runs one tile of the broadcast tiling in each block.

elementwise.cpp writes the parameters: seven words for the tiles, five for each operand, and then
each outer loop's extent and strides. Strides are in bytes.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass

from llvmlite import ir as llvm

from opwright.emit.control_flow import INDEX, advance, minimum
from opwright.ir import DType, Graph
from opwright.targets.cuda import access
from opwright.targets.cuda.machine import GLOBAL, MAX_WORDS, SMALL, THREADS, Entry, unroll_for

_TILE_WORDS, _OPERAND_WORDS = 7, 5
# As in elementwise.cpp, and all but two of LoopNest::kMaxDepth.
_VECTOR_OUTER_LOOPS, _SCALAR_OUTER_LOOPS = 3, 30

_Fetch = Callable[[], llvm.Value]


def tile_side(lanes: int) -> int:
    """As in the broadcast template: runs of at least 128 bytes, in at most 16 KB."""
    return lanes * (16 if lanes <= 4 else 8)


@dataclass(frozen=True)
class _Operand:
    dtype: DType
    is_number: llvm.Value
    number: llvm.Value
    column_bytes: llvm.Value
    row_bytes: llvm.Value
    shared_offset: llvm.Value
    """Where its transposed tile lies in shared memory; negative if it has none."""
    corner: llvm.Value


def elementwise_entry(name: str, graph: Graph, lanes: int, side: int, *, optimizes: bool) -> Entry:
    """With a `side`, inputs may pass through a shared tile of that many rows and columns."""
    count = len(graph.inputs) + len(graph.outputs)
    outer_loops = _SCALAR_OUTER_LOOPS if lanes == 1 else _VECTOR_OUTER_LOOPS
    words = _TILE_WORDS + _OPERAND_WORDS * count + outer_loops * (1 + count)
    entry = Entry(name, min(words, MAX_WORDS), optimizes=optimizes)
    tile = _Tile(entry, graph, side)
    if side:
        tile.fill_shared_tiles(lanes)
    whole = entry.builder.and_(tile.columns, SMALL(-lanes))
    tile.compute(SMALL(0), whole, lanes, unroll_for(graph))
    if lanes > 1 and not side:
        tile.compute(whole, tile.columns, lanes=1, unroll=1)
    return entry


class _Tile:
    def __init__(self, entry: Entry, graph: Graph, side: int) -> None:
        self.entry, self.builder, self.graph, self.side = entry, entry.builder, graph, side
        builder = self.builder
        rest, first_column, self.columns = self._locate(entry.block, 0)
        rest, first_row, self.rows = self._locate(rest, 3)
        values = (*graph.inputs, *graph.outputs)
        table, depth = (
            _TILE_WORDS + _OPERAND_WORDS * len(values),
            builder.trunc(entry.word(6), SMALL),
        )
        operands = []
        for index, outer in enumerate(entry.offsets_in_loops(rest, table, depth, len(values))):
            base = _TILE_WORDS + _OPERAND_WORDS * index
            address, number, column_bytes, row_bytes, shared = map(
                entry.word, range(base, base + _OPERAND_WORDS)
            )
            parts = [
                outer,
                builder.mul(first_column, column_bytes),
                builder.mul(first_row, row_bytes),
            ]
            corner = builder.inttoptr(functools.reduce(builder.add, parts, address), GLOBAL)
            is_number = builder.icmp_signed("==", address, INDEX(0))
            shared = builder.trunc(shared, SMALL)
            operands.append(
                _Operand(
                    values[index].dtype, is_number, number, column_bytes, row_bytes, shared, corner
                )
            )
        self.inputs, self.outputs = operands[: len(graph.inputs)], operands[len(graph.inputs) :]

    def fill_shared_tiles(self, lanes: int) -> None:
        """Reads each transposed input down its columns, the way that it lies in memory."""
        for operand in self.inputs:
            with self.builder.if_then(self._is_shared(operand)):
                self._fill_shared_tile(operand, lanes)
        self.entry.barrier()

    def compute(self, first: llvm.Value, stop: llvm.Value, lanes: int, unroll: int) -> None:
        """Every row's columns from `first` to `stop`."""
        builder = self.builder
        lowering = self.entry.lowering(lanes)
        with builder.if_then(builder.icmp_signed("<", first, stop)):
            per_row = builder.udiv(builder.sub(stop, first), SMALL(lanes))
            split = self._splitter(per_row, lanes)

            def load(index: llvm.Value) -> tuple[llvm.Value, llvm.Value, list[_Fetch]]:
                row, column = split(index)
                column = builder.add(first, column)
                return row, column, [self._fetch(x, row, column, lanes) for x in self.inputs]

            def store(item: tuple[llvm.Value, llvm.Value, list[_Fetch]]) -> None:
                row, column, fetches = item
                results = lowering.run(self.graph, [finish() for finish in fetches])
                for output, result in zip(self.outputs, results, strict=True):
                    address = self._address(output, row, column)
                    access.store(self.entry, output.dtype, lanes, result, address)

            total = builder.mul(self.rows, per_row)
            self.entry.share_out(self.entry.thread, total, SMALL(THREADS), unroll, load, store)

    def _locate(self, index: llvm.Value, word: int) -> tuple[llvm.Value, llvm.Value, llvm.Value]:
        """Takes one axis off a tile's number: the rest of it, the tile's start and its length."""
        builder = self.builder
        extent, step, tiles = map(self.entry.word, range(word, word + 3))
        tiles = builder.trunc(tiles, SMALL)
        start = builder.mul(builder.zext(builder.urem(index, tiles), INDEX), step)
        length = minimum(builder, step, builder.sub(extent, start))
        return builder.udiv(index, tiles), start, builder.trunc(length, SMALL)

    def _splitter(
        self, per_line: llvm.Value, lanes: int
    ) -> Callable[[llvm.Value], tuple[llvm.Value, llvm.Value]]:
        """From an access's number to its line and first element.

        It multiplies by a reciprocal, which is exact while a tile has under 2^15 accesses.
        """
        builder = self.builder
        reciprocal = builder.udiv(builder.add(per_line, SMALL(2**31 - 1)), per_line)

        def split(index: llvm.Value) -> tuple[llvm.Value, llvm.Value]:
            product = builder.mul(builder.zext(index, INDEX), builder.zext(reciprocal, INDEX))
            line = builder.trunc(builder.lshr(product, INDEX(31)), SMALL)
            return line, builder.mul(builder.sub(index, builder.mul(line, per_line)), SMALL(lanes))

        return split

    def _address(self, operand: _Operand, row: llvm.Value, column: llvm.Value) -> llvm.Value:
        builder = self.builder
        down = builder.mul(builder.zext(row, INDEX), operand.row_bytes)
        across = builder.mul(builder.zext(column, INDEX), operand.column_bytes)
        return advance(builder, operand.corner, builder.add(down, across))

    def _is_shared(self, operand: _Operand) -> llvm.Value:
        return self.builder.icmp_signed(">=", operand.shared_offset, SMALL(0))

    def _shared_address(
        self, operand: _Operand, row: llvm.Value, column: llvm.Value, lanes: int
    ) -> llvm.Value:
        """Column by column. Each run of `lanes` columns has its rows in another order, so that the
        threads along a row read different banks."""
        builder, size = self.builder, operand.dtype.size
        twist = builder.mul(builder.udiv(column, SMALL(lanes)), SMALL(max(lanes, 4 // size)))
        twisted = builder.xor(row, builder.and_(twist, SMALL(self.side - 1)))
        element = builder.add(builder.mul(column, SMALL(self.side)), twisted)
        offset = builder.add(operand.shared_offset, builder.mul(element, SMALL(size)))
        return advance(builder, self.entry.shared_memory, offset)

    def _fill_shared_tile(self, operand: _Operand, lanes: int) -> None:
        builder, alignment = self.builder, lanes * operand.dtype.size
        per_column = builder.udiv(self.rows, SMALL(lanes))
        split = self._splitter(per_column, lanes)

        def load(index: llvm.Value) -> tuple[llvm.Value, llvm.Value]:
            column, row = split(index)
            kind = access.words_type(operand.dtype, lanes)
            words = builder.load(self._address(operand, row, column), align=alignment, typ=kind)
            return words, self._shared_address(operand, row, column, lanes)

        def store(item: tuple[llvm.Value, llvm.Value]) -> None:
            builder.store(*item, align=alignment)

        total = builder.mul(self.columns, per_column)
        self.entry.share_out(self.entry.thread, total, SMALL(THREADS), 4, load, store)

    def _fetch(self, operand: _Operand, row: llvm.Value, column: llvm.Value, lanes: int) -> _Fetch:
        """Starts the load. What it returns makes the vector, and so waits for the load."""
        builder, size = self.builder, operand.dtype.size
        is_single = builder.icmp_signed("==", operand.column_bytes, INDEX(0))
        is_shared = self._is_shared(operand) if self.side else llvm.IntType(1)(0)
        fetch = access.Fetch(self.entry, operand.dtype, lanes, operand.number, is_single)
        fetch.load(self._address(operand, row, column), operand.is_number, is_shared)

        def finish() -> llvm.Value:
            if self.side:
                with builder.if_then(is_shared):
                    first = self._shared_address(operand, row, column, lanes)
                    pitch = self.side * size
                    places = [advance(builder, first, SMALL(lane * pitch)) for lane in range(lanes)]
                    fetch.supply([builder.load(at, align=size, typ=fetch.bits) for at in places])
            return fetch.finish()

        return finish
