"""Lets a kernel store straight into the input that its result would be copied to.

AOTAutograd turns each mutation of an input into a new value and a `copy_` at the graph's end.
"""

import dataclasses

import torch

from opwright.compiler.graph import Effect, Graph, Node
from opwright.compiler.operations import Call, Fused, Partition
from opwright.compiler.values import Buffer, Tensor, View, tensors_in


def write_in_place(graph: Graph) -> None:
    copies = [node for node in graph.nodes if node.target is torch.ops.aten.copy_.default]
    if not copies:
        return
    users, inputs = graph.users(), set(graph.inputs)
    positions = {node: position for position, node in enumerate(graph.nodes)}
    producers = {output: node for node in graph.nodes for output in node.outputs}
    merged = set()
    for copy in copies:
        destination, source = copy.arguments[:2]
        if destination not in inputs or not isinstance(source, Tensor):
            continue
        kernel = producers.get(source.base)
        if kernel is None or not isinstance(kernel.op, Fused) or users[source.base] != [copy]:
            continue
        others = (user for user in users[destination] if user and user not in (kernel, copy))
        is_free = all(positions[user] < positions[kernel] and _only_reads(user) for user in others)
        if (
            is_free
            and _lies_like(source, destination)
            and _redirect(kernel, source.base, destination)
        ):
            merged.add(copy)
    graph.nodes = [node for node in graph.nodes if node not in merged]


def _only_reads(node: Node) -> bool:
    """Whether it is done with its arguments when it returns, and keeps no view of them."""
    if isinstance(node.op, Call):
        schema = node.op.target._schema
        is_view = node.op.target is torch.ops.aten._unsafe_view.default
        return not is_view and all(argument.alias_info is None for argument in schema.arguments)
    return isinstance(node.op, Fused | Partition)


def _lies_like(source: Tensor, destination: Buffer) -> bool:
    """Whether each element of the source's base has the same place in the destination."""
    own, other = source.type, destination.type
    is_all = isinstance(source, Buffer) or (
        source.offset == 0 and own.is_dense and own.element_count == source.base.type.element_count
    )
    same_kind = (own.shape, own.dtype, own.device) == (other.shape, other.dtype, other.device)
    return is_all and same_kind and other.is_plain and own.has_strides(other.strides)


def _redirect(kernel: Node, result: Buffer, destination: Buffer) -> bool:
    op = kernel.op
    assert isinstance(op, Fused)
    old = next(store for store in op.stores if store.base is result)
    new = View(destination, old.type)
    reads = [tensor for tensor in tensors_in(kernel.arguments) if tensor.base is destination]
    # A row program may pass over an input again after it has stored.
    if reads and (op.axes is not None or any(read != new for read in reads)):
        return False
    kernel.op = dataclasses.replace(op, stores=tuple(new if s is old else s for s in op.stores))
    kernel.outputs = tuple(output for output in kernel.outputs if output is not result)
    kernel.effect = Effect.BARRIER
    return True
