"""The passes, in order."""

import logging
from collections.abc import Callable, Iterator
from functools import partial

from opwright.compiler import expanders  # noqa: F401
from opwright.compiler.device import Device
from opwright.compiler.graph import Graph
from opwright.compiler.operations import Call
from opwright.compiler.passes.choose_layouts import choose_layouts
from opwright.compiler.passes.expand import expand
from opwright.compiler.passes.fuse import fuse
from opwright.compiler.passes.insert_transforms import insert_transforms
from opwright.compiler.passes.partition import partition
from opwright.compiler.passes.select_kernels import select_kernels
from opwright.compiler.passes.split_producers import split_producers
from opwright.compiler.passes.unflatten_products import unflatten_products
from opwright.compiler.passes.write_in_place import write_in_place
from opwright.compiler.printing import to_text
from opwright.compiler.verify import verify

_log = logging.getLogger("opwright.compiler")


def run_passes(graph: Graph, device: Device) -> None:
    _check(graph, "import")
    for name, rewrite in _passes(device):
        rewrite(graph)
        _check(graph, name)


def _passes(device: Device) -> Iterator[tuple[str, Callable[[Graph], None]]]:
    if device.partitioner is not None:
        yield "unflatten_products", unflatten_products
        if device.partitioner.prefers_channels_last:
            yield "choose_layouts", choose_layouts
        yield "partition", partial(partition, partitioner=device.partitioner)
    if device.lowering is not None:
        yield "expand", partial(expand, device=device)
        yield "split_producers", split_producers
        yield "fuse", partial(fuse, operand_limit=device.launcher.max_operands)
        yield "write_in_place", write_in_place
    else:
        yield "leave_eager", _leave_eager
    yield "select_kernels", select_kernels
    yield "insert_transforms", partial(insert_transforms, device=device)


def _leave_eager(graph: Graph) -> None:
    for node in graph.nodes:
        if isinstance(node.op, Call):
            node.reason = node.reason or "the target has no lowering"


def _check(graph: Graph, stage: str) -> None:
    if _log.isEnabledFor(logging.INFO):
        _log.info("after %s:\n%s", stage, to_text(graph))
    verify(graph, stage)
