"""The graph that oneDNN is shown: each product and convolution, with the ops that follow it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import sympy
import torch

from opwright.compiler import DeclinedError, TensorType
from opwright.compiler.graph import Graph, Node, Users
from opwright.compiler.sizes import Size, typical
from opwright.compiler.tensor_type import HOST
from opwright.compiler.values import Buffer, Tensor
from opwright.targets.host.onednn_graph import api
from opwright.targets.host.onednn_graph.operators import RULES, Operator, operator_for


@dataclass(frozen=True)
class Menu:
    """What oneDNN does better than our own kernels, on some instruction set."""

    kinds: frozenset[api.Kind]
    dtypes: tuple[torch.dtype, ...]
    deepest_product: float
    """The longest sum in a matrix product."""
    has_attention: bool


class Offer:
    """An op's id is its place in `operators`, and a tensor's its place in `tensors`.

    Only an edge that is a value's one use joins two ops. So a partition has one result, and can
    take the place of its last op.
    """

    def __init__(self, graph: Graph, nodes: Sequence[Node], users: Users, menu: Menu) -> None:
        self.operators: list[Operator] = []
        self.tensors: list[Tensor] = []
        self._graph = graph
        self._users = users
        self._dtypes = menu.dtypes
        self._passed_on: dict[Tensor, int] = {}
        self._ends: set[int] = set()
        self._ops: list[api.Op] = []
        for node in nodes:
            rule = RULES.get(node.target)
            if (
                rule
                and rule.kind in menu.kinds
                and (
                    rule.is_heavy
                    or any(isinstance(a, Buffer) and a in self._passed_on for a in node.arguments)
                )
            ):
                try:
                    self._add(operator_for(node))
                except DeclinedError as reason:
                    node.reason = f"oneDNN cannot take it: {reason}" if rule.is_heavy else ""

    def ops(self) -> list[api.Op]:
        """With an End op on each value that the rest of the graph reads or returns."""
        ends = enumerate(sorted(self._ends), len(self._ops))
        return self._ops + [
            api.Op(i, api.Kind.END, [self._logical_tensor(t)], [], {}) for i, t in ends
        ]

    def example(self, number: int) -> api.LogicalTensor:
        """With the sizes that were traced. A partition is compiled again for any others."""
        return self._describe(number, self._example)

    def _logical_tensor(self, number: int) -> api.LogicalTensor:
        return self._describe(number, lambda size: size if isinstance(size, int) else api.UNKNOWN)

    def _describe(self, number: int, evaluate: Callable[[Size], int]) -> api.LogicalTensor:
        tensor = self.tensors[number]
        sizes, strides = (list(map(evaluate, each)) for each in (tensor.shape, tensor.type.strides))
        return api.logical_tensor(
            number, tensor.dtype, sizes, strides, tensor.base in self._graph.weights
        )

    def _add(self, operator: Operator) -> None:
        (result,) = operator.node.buffers
        for tensor in (result, *operator.inputs):
            if isinstance(tensor, Tensor):
                self._check(tensor.type, result.type)
        if not operator.rule.is_heavy:
            self._check_epilogue(
                [each for each in operator.inputs if isinstance(each, Tensor)], result
            )
        inputs = [self._input(each, result.type) for each in operator.inputs]
        output = self._number(result)
        self._ends = (self._ends - set(inputs)) | {output}
        if len(self._users[result]) == 1:
            self._passed_on[result] = output
        reads, writes = (list(map(self._logical_tensor, ids)) for ids in (inputs, [output]))
        self._ops.append(
            api.Op(len(self._ops), operator.rule.kind, reads, writes, operator.attributes)
        )
        self.operators.append(operator)

    def _check(self, kind: TensorType, result: TensorType) -> None:
        if kind.device == HOST or kind.device != result.device or not kind.is_plain:
            raise DeclinedError(f"a tensor is on {kind.device}, or is not plain")
        if kind.dtype != result.dtype or kind.dtype not in self._dtypes:
            raise DeclinedError(f"it has {kind.dtype}")
        if not 0 < kind.rank <= api.MAX_RANK or 0 in map(self._example, kind.shape):
            raise DeclinedError("a tensor may be empty, or has no or too many axes")
        if not _has_dense_rows(kind):
            raise DeclinedError("a tensor has gaps or repeats")

    def _check_epilogue(self, inputs: list[Tensor], result: Buffer) -> None:
        """oneDNN would pass over memory once more to change a layout, and our kernels need not."""
        for tensor in inputs:
            if tensor.shape != result.shape and tensor in self._passed_on:
                raise DeclinedError("it broadcasts the product")
            if tensor.shape == result.shape and not tensor.type.has_strides(result.type.strides):
                raise DeclinedError("its operands differ in layout")

    def _input(self, source: Tensor | float, like: TensorType) -> int:
        if isinstance(source, Tensor):
            return self._passed_on[source] if source in self._passed_on else self._number(source)
        # In float32, since PyTorch does not round a number to bfloat16 before it multiplies.
        buffer = Buffer(TensorType.dense([1], torch.float32, like.device))
        self._graph.constants[buffer] = torch.tensor(
            [source], dtype=torch.float32, device=like.device
        )
        return self._number(buffer)

    def _number(self, tensor: Tensor) -> int:
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def _example(self, size: Size) -> int:
        """Zero for a size that depends on data."""
        if isinstance(size, int):
            return size
        shape_env = self._graph.fake_mode and self._graph.fake_mode.shape_env
        value = size.xreplace(shape_env.backed_var_to_val if shape_env else {})
        return int(value) if isinstance(value, int | sympy.Integer) else 0


def _has_dense_rows(kind: TensorType) -> bool:
    """Whether some axis is dense, and no element is reached twice."""
    reach = 1
    for axis in (axis for axis in kind.order if kind.shape[axis] != 1):
        stride = typical(kind.strides[axis])
        if stride < reach or (reach == 1 and stride != 1):
            return False
        reach = stride * typical(kind.shape[axis])
    return True
