"""Definitions that share one loop nest, and the kernel that they become."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch

from opwright import ir
from opwright.compiler.alignment import Embedding, Space, restride
from opwright.compiler.graph import Node
from opwright.compiler.operations import Compute, Fused
from opwright.compiler.sizes import Shape, Size
from opwright.compiler.tensor_type import HOST, TORCH_DTYPES
from opwright.compiler.values import Argument, Buffer, Tensor, View, is_constant


class Access(NamedTuple):
    """How the loops walk a tensor."""

    base: Buffer
    offset: Size
    strides: Shape

    def within(self, embedding: Embedding | None) -> "Access":
        return Access(self.base, self.offset, restride(self.strides, embedding))


class Number(NamedTuple):
    """An operand that travels by value: a constant, a scalar, or a 0-dim tensor on the host."""

    source: Argument
    dtype: ir.DType
    spelling: str
    """Tells apart what compares equal, such as 0.0 and -0.0."""


Operand = Access | Number


@dataclass(frozen=True)
class Member:
    position: int
    op: Compute
    reads: tuple[Operand, ...]
    writes: tuple[Access, ...]

    def within(self, embedding: Embedding | None) -> "Member":
        reads = (r.within(embedding) if isinstance(r, Access) else r for r in self.reads)
        writes = (write.within(embedding) for write in self.writes)
        return Member(self.position, self.op, tuple(reads), tuple(writes))


def member_for(node: Node, position: int) -> tuple[Member, Space]:
    op = node.op
    assert isinstance(op, Compute)
    axes = [axis for axis, size in enumerate(op.shape) if size != 1]

    def access(tensor: Tensor) -> Access:
        strides = tensor.type.broadcast_strides(op.shape)
        return Access(tensor.base, tensor.offset, tuple(strides[axis] for axis in axes))

    def read(argument: Argument, value: ir.Value) -> Operand:
        if isinstance(argument, Tensor) and argument.type.device != HOST:
            return access(argument)
        return Number(argument, value.dtype, repr(argument) if is_constant(argument) else "")

    reads = tuple(map(read, node.arguments, op.program.inputs))
    reduced = None if op.axes is None else tuple(i for i, a in enumerate(axes) if a in op.axes)
    space = Space(tuple(op.shape[axis] for axis in axes), reduced)
    return Member(position, op, reads, tuple(map(access, node.buffers))), space


def fused_node(members: list[Member], space: Space, stored: list[Buffer], limit: int) -> Node:
    """One kernel, of at most `limit` operands, that stores the given results."""
    members = sorted(members, key=lambda member: member.position)
    writes = {write.base: write for member in members for write in member.writes}
    reads = dict.fromkeys(
        read
        for member in members
        for read in member.reads
        if isinstance(read, Number) or read.base not in writes
    )
    program = _Program(space, _choose_operands(list(reads), limit - len(stored) - 1))
    for member in members:
        program.add(member)
    program.anchor([writes[buffer] for buffer in stored])
    graph = ir.Graph(tuple(program.inputs.values()), tuple(program.results[b] for b in stored))

    # Without a loop to reduce, a row is one element.
    padding = (1,) * (space.reduced == ())
    shape, axes = space.shape + padding, (len(space.shape),) if padding else space.reduced

    def view(access: Access, shape: Shape) -> View:
        return View(
            access.base, access.base.type.seen_as(shape, access.strides + padding), access.offset
        )

    def argument(operand: Operand, value: ir.Value) -> Argument:
        return operand.source if isinstance(operand, Number) else view(operand, shape)

    row_shape = tuple(1 if loop in (axes or ()) else size for loop, size in enumerate(shape))
    stores = tuple(
        view(writes[buffer], shape if value.scope is ir.Scope.ELEMENT else row_shape)
        for buffer, value in zip(stored, graph.outputs, strict=True)
    )
    return Node(
        Fused(tuple(member.op.name for member in members), graph, axes, stores),
        tuple(map(argument, program.inputs, program.inputs.values())),
        tuple(stored),
    )


def _choose_operands(reads: list[Operand], room: int) -> list[Operand]:
    """A constant that looks like a setting is an operand, so that a new value finds the kernel."""
    needed = [r for r in reads if isinstance(r, Access) or not is_constant(r.source)]
    settings = [r for r in reads if isinstance(r, Number) and _is_setting(r.source)]
    chosen = {*needed, *settings[: max(room - len(needed), 0)]}
    return [read for read in reads if read in chosen]


def _is_setting(number: object) -> bool:
    return isinstance(number, float) and 0.5 < abs(math.frexp(number)[0]) < 1


class _Program:
    """The members' programs, joined, with each distinct step once."""

    def __init__(self, space: Space, operands: list[Operand]) -> None:
        self.space = space
        self.inputs: dict[Operand, ir.Value] = {}
        self.results: dict[Buffer, ir.Value] = {}
        self.operands = set(operands)
        self.steps: dict[tuple[object, ...], ir.Value] = {}

    def add(self, member: Member) -> None:
        program = member.op.program
        values = dict(
            zip(program.inputs, map(self._read, member.reads, program.inputs), strict=True)
        )
        for step in program.steps:
            values[step] = self._step(step, tuple(values[operand] for operand in step.operands))
        for write, output in zip(member.writes, program.outputs, strict=True):
            self.results[write.base] = values[output]

    def anchor(self, writes: list[Access]) -> None:
        """A row program stores by scope, so an element's result must depend on the element."""
        for write in writes if self.space.reduced else ():
            value = self.results[write.base]
            if value.scope < self._scope(write) is ir.Scope.ELEMENT:
                always = self.inputs.setdefault(
                    Number(True, ir.DType.BOOL, "for each element"),
                    ir.Value(ir.Primitive.INPUT, ir.DType.BOOL),
                )
                self.results[write.base] = ir.where(always, value, value)

    def _read(self, read: Operand, declared: ir.Value) -> ir.Value:
        if isinstance(read, Access) and read.base in self.results:
            return self.results[read.base]
        if isinstance(read, Number) and read not in self.operands:
            number = ir.constant(_converted(read.source, read.dtype), read.dtype)
            return self._step(number, ()).to(read.dtype)
        if read not in self.inputs:
            self.inputs[read] = ir.Value(
                ir.Primitive.INPUT, declared.dtype, scope=self._scope(read)
            )
        return self.inputs[read]

    def _scope(self, operand: Operand) -> ir.Scope:
        if isinstance(operand, Number):
            return ir.Scope.CALL
        reduced = self.space.reduced
        is_per_row = reduced and all(operand.strides[loop] == 0 for loop in reduced)
        return ir.Scope.ROW if is_per_row else ir.Scope.ELEMENT

    def _step(self, like: ir.Value, operands: tuple[ir.Value, ...]) -> ir.Value:
        key = (like.primitive, like.dtype, repr(like.constant), like.function, *map(id, operands))
        if key not in self.steps:
            self.steps[key] = ir.Value(
                like.primitive, like.dtype, operands, like.constant, like.function
            )
        return self.steps[key]


def _converted(number: Argument, dtype: ir.DType) -> Argument:
    """As the launcher converts a number that it passes."""
    is_large = isinstance(number, int) and number >= 1 << 63
    exact = torch.float64 if isinstance(number, float) else torch.uint64 if is_large else None
    with torch._subclasses.fake_tensor.unset_fake_temporarily():
        return torch.tensor(number, dtype=exact, device=HOST).to(TORCH_DTYPES[dtype]).item()
