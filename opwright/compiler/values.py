"""What flows between nodes.

A node's argument is a value below, a view of one, a symbolic size, a Python constant, or a Python
tuple of arguments: an *unfolded* tuple, whose elements are separate values.
"""

import enum
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import sympy
import torch

from opwright.compiler.sizes import Shape, Size, size_of
from opwright.compiler.tensor_type import Format, TensorType


class ObjectType(enum.Enum):
    TENSOR = "tensor"
    SCALAR = "scalar"
    TUPLE = "tuple"
    UNFOLDED = "unfolded"


class _Typed:
    type: TensorType

    @property
    def shape(self) -> Shape:
        return self.type.shape

    @property
    def rank(self) -> int:
        return self.type.rank

    @property
    def dtype(self) -> torch.dtype:
        return self.type.dtype

    @property
    def format(self) -> Format:
        return self.type.format


@dataclass(eq=False)
class Buffer(_Typed):
    """A tensor that a node makes, or that the graph is given."""

    type: TensorType

    @property
    def base(self) -> "Buffer":
        return self

    @property
    def offset(self) -> Size:
        return 0


@dataclass(frozen=True)
class View(_Typed):
    """Any chain of view ops, as one geometry. It is no node, and costs nothing in a kernel."""

    base: Buffer
    type: TensorType
    offset: Size = 0

    @property
    def is_whole(self) -> bool:
        own, base = self.type, self.base.type
        return self.offset == 0 and own.shape == base.shape and own.has_strides(base.strides)


@dataclass(eq=False)
class Scalar:
    """A Python number, or an object that the compiler only passes on."""

    kind: type
    size: "sympy.Expr | None" = None
    """The size that it is. Other nodes name that, rather than this value."""


@dataclass(eq=False)
class Packed:
    """A tuple in one object."""

    elements: "tuple[TensorType | type, ...]"


Tensor: TypeAlias = Buffer | View
Value: TypeAlias = Buffer | Scalar | Packed
Argument: TypeAlias = Any

_VARIABLE = (Buffer, View, Scalar, Packed, sympy.Expr)


def object_type(argument: Argument) -> ObjectType:
    if isinstance(argument, Tensor):
        return ObjectType.TENSOR
    if isinstance(argument, tuple):
        return ObjectType.UNFOLDED
    return ObjectType.TUPLE if isinstance(argument, Packed) else ObjectType.SCALAR


def leaves(argument: Argument) -> Iterator[Argument]:
    if not isinstance(argument, tuple):
        yield argument
        return
    for element in argument:
        if isinstance(element, tuple):
            yield from leaves(element)
        else:
            yield element


def is_constant(argument: Argument) -> bool:
    return not any(isinstance(leaf, _VARIABLE) for leaf in leaves(argument))


def tensors_in(argument: Argument) -> list[Tensor]:
    return [leaf for leaf in leaves(argument) if isinstance(leaf, Tensor)]


def values_in(argument: Argument) -> list[Value]:
    """Those that it reads, counting the base of a view."""
    found = (leaf.base if isinstance(leaf, View) else leaf for leaf in leaves(argument))
    return [leaf for leaf in found if isinstance(leaf, Value)]


def value_for(kind: "TensorType | type") -> Value:
    return Buffer(kind) if isinstance(kind, TensorType) else Scalar(kind)


def view_of(tensor: Tensor, shape: Shape, strides: Shape, offset: Size = 0) -> Tensor:
    """`offset` counts from `tensor`'s first element."""
    view = View(tensor.base, tensor.type.seen_as(shape, strides), size_of(tensor.offset + offset))
    return view.base if view.is_whole else view


def substitute(argument: Argument, replaced: Mapping[Value, Argument]) -> Argument:
    """A buffer's replacement must have its strides."""
    if isinstance(argument, tuple):
        return tuple(substitute(element, replaced) for element in argument)
    if isinstance(argument, View) and argument.base in replaced:
        new = replaced[argument.base]
        return View(new.base, argument.type, size_of(new.offset + argument.offset))
    return replaced.get(argument, argument) if isinstance(argument, Value) else argument
