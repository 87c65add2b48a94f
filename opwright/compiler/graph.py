"""The one IR that every pass reads and rewrites."""

import enum
import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch._ops import OpOverload

from opwright.compiler.operations import Call, KernelInfo, Operation
from opwright.compiler.values import Argument, Buffer, Value, values_in


class CompilerError(Exception):
    """A graph breaks a rule of the IR."""


class Effect(enum.Enum):
    NONE = enum.auto()
    ORDERED = enum.auto()
    """It keeps its place among others of its kind, as what draws random numbers must."""
    BARRIER = enum.auto()
    """Nothing moves across it: it writes a tensor, finds a size, or checks one."""


@dataclass(eq=False)
class Node:
    op: Operation
    arguments: tuple[Argument, ...]
    outputs: tuple[Value | None, ...]
    """Together an unfolded tuple. None is a result that is absent."""
    effect: Effect = Effect.NONE
    reason: str = ""
    """Why it was left as an eager call."""
    kernel: KernelInfo | None = None

    @property
    def target(self) -> OpOverload | None:
        return self.op.target if isinstance(self.op, Call) else None

    @property
    def named_arguments(self) -> dict[str, Argument]:
        assert isinstance(self.op, Call)
        names = (argument.name for argument in self.op.target._schema.arguments)
        return dict(zip(names, self.arguments, strict=True))

    @property
    def buffers(self) -> list[Buffer]:
        return [output for output in self.outputs if isinstance(output, Buffer)]


Users = defaultdict[Value, list[Node | None]]
"""For each value, a node for each use. None stands for the graph's outputs."""


@dataclass(eq=False)
class Graph:
    inputs: list[Value] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    outputs: tuple[Argument, ...] = ()
    constants: dict[Buffer, torch.Tensor] = field(default_factory=dict)
    weights: set[Buffer] = field(default_factory=set)
    """Inputs that seldom change between calls, so that a library may keep a packed copy."""
    fake_mode: Any = None  # A FakeTensorMode, of either of torch's two classes.
    """The one that traced it, which knows its symbols."""
    is_typed: bool = False
    """Whether every argument has the object type that its kernel needs."""

    def users(self) -> Users:
        users: Users = defaultdict(list)
        for node in self.nodes:
            for value in values_in(node.arguments):
                users[value].append(node)
        for value in values_in(self.outputs):
            users[value].append(None)
        return users

    def runs(self) -> Iterator[list[Node]]:
        """The nodes, in runs that are all barriers or have none."""
        for _, run in itertools.groupby(self.nodes, lambda node: node.effect is Effect.BARRIER):
            yield list(run)

    def remove_dead_nodes(self) -> None:
        needed = set(values_in(self.outputs))
        kept = []
        for node in reversed(self.nodes):
            if node.effect is not Effect.NONE or not needed.isdisjoint(node.outputs):
                needed.update(values_in(node.arguments))
                kept.append(node)
        self.nodes = kept[::-1]
        self.constants = {
            buffer: data for buffer, data in self.constants.items() if buffer in needed
        }


def call_node(
    target: OpOverload,
    args: tuple[Argument, ...],
    kwargs: dict[str, Argument],
    outputs: tuple[Value | None, ...],
) -> Node:
    rest = target._schema.arguments[len(args) :]
    arguments = (*args, *(kwargs.get(each.name, each.default_value) for each in rest))
    return Node(Call(target), _as_tuples(arguments), outputs, _effect_of(target))


def _as_tuples(argument: Any) -> Any:
    return tuple(map(_as_tuples, argument)) if isinstance(argument, list | tuple) else argument


def _effect_of(target: OpOverload) -> Effect:
    if target._schema.is_mutable or not target._schema.returns:
        return Effect.BARRIER
    return Effect.ORDERED if torch.Tag.nondeterministic_seeded in target.tags else Effect.NONE
