"""Loads and stores of one element, or of one vector of neighbouring ones."""

from collections.abc import Sequence

from llvmlite import ir as llvm

from opwright.emit.lowering import stored_type
from opwright.ir import DType
from opwright.targets.cuda.machine import SMALL, Entry


def words_type(dtype: DType, lanes: int) -> llvm.Type:
    """What a vector is moved as: small elements would otherwise each take a register."""
    size = lanes * dtype.size
    return llvm.VectorType(SMALL, size // 4) if size > 4 else llvm.IntType(8 * size)


def store(entry: Entry, dtype: DType, lanes: int, value: llvm.Value, address: llvm.Value) -> None:
    words = entry.builder.bitcast(value, words_type(dtype, lanes))
    entry.builder.store(words, address, align=lanes * dtype.size)


class Fetch:
    """An input on its way from memory. Nothing waits for it before `finish`."""

    def __init__(
        self, entry: Entry, dtype: DType, lanes: int, number: llvm.Value, is_single: llvm.Value
    ) -> None:
        """Where the input `is_single`, all lanes get one element: `number`, or one loaded."""
        self._builder, self._dtype, self._lanes = entry.builder, dtype, lanes
        self._is_single = is_single
        self.bits, self._words_type = llvm.IntType(8 * dtype.size), words_type(dtype, lanes)
        self._single, self._words = entry.variable(self.bits), entry.variable(self._words_type)
        self._builder.store(self._builder.trunc(number, self.bits), self._single)
        self._builder.store(self._words_type(None), self._words)

    def load(self, address: llvm.Value, is_number: llvm.Value, is_elsewhere: llvm.Value) -> None:
        builder, size = self._builder, self._dtype.size
        with builder.if_then(builder.not_(builder.or_(self._is_single, is_elsewhere))):
            words = builder.load(address, align=self._lanes * size, typ=self._words_type)
            builder.store(words, self._words)
        with builder.if_then(builder.and_(self._is_single, builder.not_(is_number))):
            builder.store(builder.load(address, align=size, typ=self.bits), self._single)

    def supply(self, elements: Sequence[llvm.Value]) -> None:
        """For an input that is elsewhere."""
        self._builder.store(self._gather(elements), self._words)

    def finish(self) -> llvm.Value:
        builder, element = self._builder, stored_type(self._dtype)
        repeated = self._gather([builder.load(self._single)] * self._lanes)
        chosen = builder.select(self._is_single, repeated, builder.load(self._words))
        is_vector = self._lanes > 1
        return builder.bitcast(
            chosen, llvm.VectorType(element, self._lanes) if is_vector else element
        )

    def _gather(self, elements: Sequence[llvm.Value]) -> llvm.Value:
        vector = llvm.VectorType(self.bits, self._lanes)(None)
        for lane, element in enumerate(elements):
            vector = self._builder.insert_element(vector, element, SMALL(lane))
        return self._builder.bitcast(vector, self._words_type)
