"""What a node can do."""

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch._ops import OpOverload

from opwright import ir
from opwright.compiler.native import LaunchableOp
from opwright.compiler.sizes import Shape
from opwright.compiler.tensor_type import TORCH_DTYPES
from opwright.compiler.values import ObjectType, View


@dataclass(frozen=True)
class Call:
    """An eager call through PyTorch's dispatcher. Its arguments are in the schema's order."""

    target: OpOverload

    def __str__(self) -> str:
        return str(self.target)


@dataclass(frozen=True)
class PythonCall:
    """What has no schema: arithmetic on floats, or control flow."""

    name: str
    function: Callable[..., Sequence[Any]]

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class GetItem:
    index: int

    def __str__(self) -> str:
        return f"GetItem<{self.index}>"


@dataclass(frozen=True)
class Convert:
    """Its argument, as the object type of its output. A type transform takes its place."""

    def __str__(self) -> str:
        return "Convert"


@dataclass(frozen=True)
class Compute:
    """One definition. Arguments broadcast to `shape`, and a row's result keeps the reduced axes."""

    name: str
    program: ir.Graph
    shape: Shape
    axes: tuple[int, ...] | None = None

    def __str__(self) -> str:
        return self.name + ("" if self.axes is None else f"<axes={list(self.axes)}>")


@dataclass(frozen=True)
class Fused:
    """One kernel. Its tensor arguments and its stores are all views with one shape."""

    names: tuple[str, ...]
    program: ir.Graph
    axes: tuple[int, ...] | None
    stores: tuple[View, ...]
    """Where the program's outputs go: into the node's outputs, or into inputs of the graph."""

    @property
    def compute_type(self) -> torch.dtype:
        """The widest that it reads or writes for each element, which is what tiling plans for."""
        values = (*self.program.inputs, *self.program.outputs)
        widest = max(values, key=lambda value: (value.scope is ir.Scope.ELEMENT, value.dtype.size))
        return TORCH_DTYPES[widest.dtype]

    def __str__(self) -> str:
        axes = "" if self.axes is None else f"; axes={list(self.axes)}"
        return f"Fused<{', '.join(self.names)}{axes}>"


@dataclass(frozen=True)
class Partition:
    names: tuple[str, ...]
    kernel: LaunchableOp

    def __str__(self) -> str:
        return f"Partition<{', '.join(self.names)}>"


class TransformKind(enum.Enum):
    REAL_MAKE_TUPLE = "RealMakeTuple"
    REAL_TUPLE_GET_ITEM = "RealTupleGetItem"
    TUPLE_TO_TENSOR = "TupleToTensor"
    SCALAR_TO_TENSOR = "ScalarToTensor"
    TENSOR_TO_TUPLE = "TensorToTuple"
    TENSOR_TO_SCALAR = "TensorToScalar"


@dataclass(frozen=True)
class Transform:
    kind: TransformKind
    index: int | None = None
    """RealTupleGetItem's."""
    element_type: str = ""
    """RealMakeTuple's, as a schema spells it."""

    def __str__(self) -> str:
        return self.kind.value + ("" if self.index is None else f"<{self.index}>")


Operation: TypeAlias = (
    Call | PythonCall | GetItem | Convert | Compute | Fused | Partition | Transform
)


@dataclass(frozen=True)
class Need:
    """The object type that a kernel takes for one argument."""

    object_type: ObjectType | None
    """None where it only passes the value on."""
    element_type: str = ""
    """Of a tuple, as a schema spells it."""


@dataclass(frozen=True)
class KernelInfo:
    needs: tuple[Need, ...]
    on_host: bool = False
    backed_off: bool = False
    """Whether it runs on the host only because the target has no kernel for it."""
    group_sizes: tuple[int | None, ...] | None = None
    """For each need, how many of the node's flat arguments it takes; None for exactly one."""
    implementation: OpOverload | None = None
    """The target's kernel for a transform."""
