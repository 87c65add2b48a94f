"""Keeps images channels-last between convolutions, where nothing outside can tell."""

import torch

from opwright.compiler.graph import Graph, Node
from opwright.compiler.tensor_type import Format
from opwright.compiler.values import Buffer, View, tensors_in

aten = torch.ops.aten

# Besides the pointwise ops, those that are as fast in either layout.
_INDIFFERENT = (
    aten._native_batch_norm_legit_no_training.default,
    aten.avg_pool2d.default,
    aten.convolution.default,
    aten.max_pool2d_with_indices.default,
    aten.mean.dim,
)


def choose_layouts(graph: Graph) -> None:
    pinned = {tensor.base for tensor in tensors_in(graph.outputs)}
    for node in graph.nodes:
        reads = tensors_in(node.arguments)
        pinned.update(t.base for t in reads if isinstance(t, View) or not _is_indifferent(node))
    changed: set[Buffer] = set()
    for node in filter(_is_indifferent, graph.nodes):
        result = node.buffers[0]
        follows = not changed.isdisjoint(tensors_in(node.arguments))
        is_free = result not in pinned and result.rank == 4 and result.format is Format.CONTIGUOUS
        if is_free and (follows or node.target is aten.convolution.default):
            result.type = result.type.channels_last()
            changed.add(result)


def _is_indifferent(node: Node) -> bool:
    target = node.target
    if target is None or target._schema.is_mutable or not node.buffers:
        return False
    is_random = torch.Tag.nondeterministic_seeded in target.tags
    return target in _INDIFFERENT or (torch.Tag.pointwise in target.tags and not is_random)
