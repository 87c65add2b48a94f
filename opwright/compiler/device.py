"""What the compiler is handed. It knows no more of any device than this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import torch
from torch._ops import OpOverload

from opwright import ir
from opwright.compiler.graph import Graph, Node, Users
from opwright.compiler.native import LaunchableOp, Launcher
from opwright.compiler.operations import TransformKind
from opwright.compiler.sizes import Size, typical
from opwright.compiler.tensor_type import KERNEL_DTYPES, TensorType
from opwright.compiler.values import Buffer, Tensor


@dataclass(frozen=True)
class Program:
    graph: ir.Graph
    has_rows: bool
    """Whether the reduction templates tile it, rather than the broadcast template."""


@dataclass(frozen=True)
class KernelCode:
    """Addresses for the fields of a `metadef::Kernel`. They must last as long as the process."""

    handle: int
    workspace_function: int = 0


class Lowering(Protocol):
    def compile(self, programs: Sequence[Program]) -> list[KernelCode]: ...


@dataclass(frozen=True)
class Claim:
    """Nodes that a library runs as one kernel, in the place of the last of them."""

    nodes: Sequence[Node]
    inputs: Sequence[Tensor]
    outputs: Sequence[Buffer]
    kernel: LaunchableOp


class Partitioner(Protocol):
    prefers_channels_last: bool

    def partition(self, graph: Graph, nodes: Sequence[Node], users: Users) -> list[Claim]:
        """Chooses among `nodes`, which no barrier divides, and gives refusals a reason."""
        ...


@dataclass(frozen=True, eq=False)
class Device:
    name: str
    launcher: Launcher
    platform: Mapping[str, Any]
    definitions: Mapping[str, ir.Definition] = field(default_factory=dict)
    """By the name of their host logic."""
    host_ops: Mapping[str, str] = field(default_factory=dict)
    """The host logic of each native op, such as `Add` for `aten::add.Tensor`."""
    lowering: Lowering | None = None
    partitioner: Partitioner | None = None

    def definition_of(self, op: OpOverload) -> ir.Definition | None:
        return self.definitions.get(self.host_ops.get(op.name(), ""))

    def transform_kernel(self, kind: TransformKind, result: TensorType) -> OpOverload | None:
        """Every target can fill a real tensor with a number, and none can take a list."""
        is_ours = result.device.type == self.name and result.dtype in KERNEL_DTYPES
        can_fill = is_ours and kind is TransformKind.SCALAR_TO_TENSOR
        return torch.ops.aten.scalar_tensor.default if can_fill else None

    def infer_broadcast(
        self, operands: tuple[TensorType | torch.dtype, ...], device: torch.device
    ) -> TensorType:
        """Runs the infershape that elementwise ops share. A dtype stands for a Python number."""
        symbols: dict[Size, int] = {}

        def code(size: Size) -> int:
            return size if isinstance(size, int) else symbols.setdefault(size, -2 - len(symbols))

        described = [
            (each, [], [], True)
            if isinstance(each, torch.dtype)
            else (each.dtype, list(map(code, each.shape)), list(map(typical, each.strides)), False)
            for each in operands
        ]
        dtype, codes, order = self.launcher.infer("FusedElementwise", described)
        sizes = {code: symbol for symbol, code in symbols.items()}
        return TensorType.dense([sizes.get(c, c) for c in codes], dtype, device, order or None)
