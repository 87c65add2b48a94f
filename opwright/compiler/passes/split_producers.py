"""Computes each slice of an elementwise result by itself, where only slices of it are read.

`(a + b).chunk(4)` becomes four sums, each of which can then join the kernel that reads it.
"""

import dataclasses

from opwright.compiler.graph import Graph, Node
from opwright.compiler.operations import Compute
from opwright.compiler.sizes import Size, divide, size_of, typical
from opwright.compiler.tensor_type import HOST, TensorType
from opwright.compiler.values import Argument, Buffer, Tensor, View, view_of


def split_producers(graph: Graph) -> None:
    users = graph.users()
    nodes: list[Node] = []
    # Backwards, so that the pieces of one node can split its own producers in turn.
    for node in reversed(graph.nodes):
        is_elementwise = isinstance(node.op, Compute) and node.op.axes is None
        readers = users[node.buffers[0]] if is_elementwise and len(node.outputs) == 1 else []
        kernels = [reader for reader in readers if reader and isinstance(reader.op, Compute)]
        pieces = _pieces(node, kernels) if kernels and len(kernels) == len(readers) else {}
        if not pieces:
            nodes.append(node)
            continue
        for reader in kernels:
            reader.arguments = tuple(
                pieces[each].outputs[0] if isinstance(each, View) and each in pieces else each
                for each in reader.arguments
            )
        for base in {each.base for each in node.arguments if isinstance(each, Tensor)}:
            users[base] = [*(user for user in users[base] if user is not node), *pieces.values()]
        nodes += reversed(pieces.values())
    graph.nodes = nodes[::-1]


def _pieces(node: Node, readers: list[Node]) -> dict[View, Node]:
    """None of them, unless the readers take slices that are together no more than the whole."""
    whole = node.buffers[0]
    reads = (each for reader in readers for each in reader.arguments if isinstance(each, Tensor))
    slices = {read: _as_slice(read) for read in reads if read.base is whole}
    if sum(typical(read.type.element_count) for read in slices) > typical(whole.type.element_count):
        return {}
    pieces = {
        read: _piece(node, read.type, *place)
        for read, place in slices.items()
        if place and isinstance(read, View)
    }
    return pieces if len(pieces) == len(slices) else {}


def _as_slice(read: Tensor) -> tuple[int, Size] | None:
    """The one axis along which it is shorter than its base, and where it starts."""
    whole = read.base.type
    if read.rank != whole.rank or not read.type.has_strides(whole.strides):
        return None
    axes = [axis for axis in range(whole.rank) if read.shape[axis] != whole.shape[axis]]
    start = divide(read.offset, whole.strides[axes[0]]) if len(axes) == 1 else None
    return None if start is None else (axes[0], start)


def _piece(node: Node, kind: TensorType, axis: int, start: Size) -> Node:
    def sliced(argument: Argument) -> Argument:
        if not isinstance(argument, Tensor) or argument.type.device == HOST:
            return argument
        own = axis - (kind.rank - argument.rank)
        if own < 0 or argument.shape[own] == 1:
            return argument
        shape = (*argument.shape[:own], kind.shape[axis], *argument.shape[own + 1 :])
        strides = argument.type.strides
        return view_of(argument, shape, strides, size_of(start * strides[own]))

    assert isinstance(node.op, Compute)
    result = Buffer(TensorType.dense(kind.shape, kind.dtype, kind.device, kind.order))
    op = dataclasses.replace(node.op, shape=kind.shape)
    return Node(op, tuple(map(sliced, node.arguments)), (result,))
