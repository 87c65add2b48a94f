"""Loops for a target's schedules."""

import contextlib
from collections.abc import Iterator

from llvmlite import ir as llvm

INDEX = llvm.IntType(64)
POINTER = llvm.PointerType()


@contextlib.contextmanager
def for_range(
    builder: llvm.IRBuilder, start: llvm.Value, stop: llvm.Value, step: int | llvm.Value = 1
) -> Iterator[llvm.Value]:
    """The body runs for each index of `range(start, stop, step)`."""
    before, body, after = builder.block, builder.append_basic_block(), builder.append_basic_block()
    builder.cbranch(builder.icmp_signed("<", start, stop), body, after)
    builder.position_at_end(body)
    index = builder.phi(start.type)
    index.add_incoming(start, before)
    yield index
    following = builder.add(
        index, start.type(step) if isinstance(step, int) else step, flags=["nsw"]
    )
    index.add_incoming(following, builder.block)
    builder.cbranch(builder.icmp_signed("<", following, stop), body, after)
    builder.position_at_end(after)


def advance(builder: llvm.IRBuilder, pointer: llvm.Value, byte_offset: llvm.Value) -> llvm.Value:
    return builder.gep(pointer, [byte_offset], source_etype=llvm.IntType(8))


def minimum(builder: llvm.IRBuilder, a: llvm.Value, b: llvm.Value) -> llvm.Value:
    return builder.select(builder.icmp_signed("<", a, b), a, b)


def maximum(builder: llvm.IRBuilder, a: llvm.Value, b: llvm.Value) -> llvm.Value:
    return builder.select(builder.icmp_signed(">", a, b), a, b)
