"""A graph as a CUDA kernel: its entries, and the figures that its launcher needs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from opwright.emit.stages import plan_stages
from opwright.ir import Graph, Scope, Value
from opwright.targets.cuda.elementwise_entry import elementwise_entry, tile_side
from opwright.targets.cuda.machine import VECTOR_BYTES, Entry
from opwright.targets.cuda.row_entry import row_entry


@dataclass(frozen=True)
class Kernel:
    """The fields of cuda::ElementwiseKernel or cuda::RowKernel, in order."""

    figures: Sequence[int]
    entries: Sequence[Entry]


def elementwise_kernel(name: str, graph: Graph, *, thorough: bool) -> Kernel:
    """A thorough kernel takes four times as long to emit. It is optimized, and has two more
    entries, which read transposed inputs through shared memory."""
    lanes = _lanes_for((*graph.inputs, *graph.outputs))
    side = tile_side(lanes) if thorough else 0
    forms = {"scalar": (1, 0), "vector": (lanes, 0)}
    if thorough:
        forms |= {"transposing_scalar": (1, side), "transposing_vector": (lanes, side)}
    entries = [
        elementwise_entry(f"{name}_{suffix}", graph, *form, optimizes=thorough)
        for suffix, form in forms.items()
    ]
    return Kernel((lanes, side), entries)


def row_kernel(name: str, graph: Graph) -> Kernel:
    stages = plan_stages(graph)
    reductions = [len(stage.reductions) for stage in stages if stage.reductions]
    operands = enumerate((*graph.inputs, *graph.outputs))
    swept = {index: value for index, value in operands if value.scope is Scope.ELEMENT}
    lanes = _lanes_for(swept.values())
    figures = [lanes, sum(1 << index for index in swept)]
    figures += len(reductions), sum(reductions), max(reductions, default=0)
    forms = {"scalar": 1, "vector": lanes}
    entries = [row_entry(f"{name}_{suffix}", graph, stages, n) for suffix, n in forms.items()]
    return Kernel(figures, entries)


def _lanes_for(operands: Iterable[Value]) -> int:
    return VECTOR_BYTES // max((value.dtype.size for value in operands), default=VECTOR_BYTES)
