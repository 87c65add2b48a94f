"""Loops for a target's schedules."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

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


def fold_range(
    builder: llvm.IRBuilder,
    start: llvm.Value,
    stop: llvm.Value,
    step: int | llvm.Value,
    initial: Sequence[llvm.Value],
    body: Callable[[llvm.Value, list[llvm.Value]], Sequence[llvm.Value]],
) -> list[llvm.Value]:
    """`values = body(index, values)` for each index of `range(start, stop, step)`."""
    before = builder.block
    with for_range(builder, start, stop, step) as index:
        carried = phis(builder, initial, before)
        updated = body(index, carried)
        latch = builder.block
    results = phis(builder, initial, before)
    for phi, value in zip([*carried, *results], [*updated, *updated], strict=True):
        phi.add_incoming(value, latch)
    return results


def phis(
    builder: llvm.IRBuilder, values: Sequence[llvm.Value], source: llvm.Block
) -> list[llvm.PhiInstr]:
    """Each takes its value when control comes from `source`."""
    nodes = [builder.phi(value.type) for value in values]
    for node, value in zip(nodes, values, strict=True):
        node.add_incoming(value, source)
    return nodes


def advance(builder: llvm.IRBuilder, pointer: llvm.Value, byte_offset: llvm.Value) -> llvm.Value:
    return builder.gep(pointer, [byte_offset], source_etype=llvm.IntType(8))


def minimum(builder: llvm.IRBuilder, a: llvm.Value, b: llvm.Value) -> llvm.Value:
    return builder.select(builder.icmp_signed("<", a, b), a, b)


def maximum(builder: llvm.IRBuilder, a: llvm.Value, b: llvm.Value) -> llvm.Value:
    return builder.select(builder.icmp_signed(">", a, b), a, b)
