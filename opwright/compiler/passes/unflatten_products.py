"""Undoes the flattening around `mm` and `bmm`, which hides their epilogues from a library.

Tracing turns `linear(x).gelu()` into view, addmm, view, gelu. This makes it linear, gelu again.
"""

import torch

from opwright.compiler.graph import Graph, Node, call_node
from opwright.compiler.sizes import Shape
from opwright.compiler.tensor_type import Format
from opwright.compiler.values import Argument, Buffer, Tensor, Value, View, tensors_in, view_of

aten = torch.ops.aten


def unflatten_products(graph: Graph) -> None:
    users = graph.users()
    whole: dict[Value, Buffer] = {}

    def renamed(argument: Argument) -> Argument:
        if isinstance(argument, tuple):
            return tuple(map(renamed, argument))
        if isinstance(argument, Tensor) and argument.base in whole:
            return view_of(
                whole[argument.base], argument.shape, argument.type.strides, argument.offset
            )
        return argument

    for position, node in enumerate(graph.nodes):
        node.arguments = renamed(node.arguments)
        if node.target in (aten.mm.default, aten.addmm.default, aten.bmm.default):
            flat = node.buffers[0]
            reads = tuple(user.arguments if user else graph.outputs for user in users[flat])
            if widened := _unflattened(
                node, [each for each in tensors_in(reads) if each.base is flat]
            ):
                graph.nodes[position], whole[flat] = widened, widened.buffers[0]
    graph.outputs = renamed(graph.outputs)


def _unflattened(node: Node, reads: list[Tensor]) -> Node | None:
    flat = node.buffers[0]
    if not reads or not all(isinstance(read, View) and read.offset == 0 for read in reads):
        return None
    result = _split_first_axis(flat, _batch_shape(flat, reads[0]))
    if result is None or result.rank <= flat.rank or flat.format is not Format.CONTIGUOUS:
        return None
    batch, outputs = result.shape[: 1 - flat.rank], (Buffer(result.type),)
    if node.target is aten.bmm.default:
        left, right = (_split_first_axis(each, batch) for each in node.arguments)
        if left is None or right is None:
            return None
        return call_node(aten.matmul.default, (left, right), {}, outputs)
    arguments: Argument = (
        (None, *node.arguments) if node.target is aten.mm.default else node.arguments
    )
    bias, matrix, weight, *factors = arguments
    rows = _split_first_axis(matrix, batch)
    if rows is None or any(factor != 1 for factor in factors) or (bias and bias.rank != 1):
        return None
    weight = view_of(weight, weight.shape[::-1], weight.type.strides[::-1])
    return call_node(aten.linear.default, (rows, weight, bias), {}, outputs)


def _batch_shape(flat: Buffer, read: Tensor) -> Shape:
    """The leading axes of `read`, in the order in which they lie in memory."""
    in_memory = tuple(read.shape[axis] for axis in reversed(read.type.order))
    shape = read.shape if read.format is Format.CONTIGUOUS else in_memory
    return shape[: 1 - flat.rank]


def _split_first_axis(tensor: Tensor, sizes: Shape) -> Tensor | None:
    reshaped = tensor.type.reshaped((*sizes, *tensor.shape[1:]))
    is_addressable = tensor.type.is_plain and tensor.type.device.type != "cpu"
    return (
        view_of(tensor, reshaped.shape, reshaped.strides) if reshaped and is_addressable else None
    )
