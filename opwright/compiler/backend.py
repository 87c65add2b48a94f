"""The function that `torch.compile` calls."""

import contextlib
import functools
import gc
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._guards import TracingContext
from torch.utils._python_dispatch import _disable_current_modes

from opwright.compiler.decompositions import decompositions
from opwright.compiler.device import Device
from opwright.compiler.graph import Graph
from opwright.compiler.importer import import_graph
from opwright.compiler.kernel_cache import KernelCache
from opwright.compiler.pipeline import run_passes
from opwright.compiler.plan import make_plan
from opwright.compiler.report import Report

Compiled = Callable[[list[Any]], list[Any]]


class Compiler:
    """A `torch.compile` backend for one device."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.kernels = KernelCache(device)
        self._recordings: list[dict[Report, None]] = []

    def __call__(self, module: fx.GraphModule, example_inputs: Sequence[Any]) -> Callable[..., Any]:
        backend = aot_autograd(
            fw_compiler=functools.partial(self._compile_module, is_inference=False),
            inference_compiler=functools.partial(self._compile_module, is_inference=True),
            partition_fn=min_cut_rematerialization_partition,
            decompositions=decompositions(self.device.name) if self.device.lowering else {},
            keep_inference_input_mutations=True,
        )
        # A gradient that had the strides of an output such as `x.unfold(...)` would overlap itself.
        with torch._functorch.config.patch(guess_tangent_strides_as_outputs=False):
            return backend(module, example_inputs)

    def compile_graph(self, graph: Graph) -> Compiled:
        """The result takes a list of the graph's inputs, which it empties."""
        run_passes(graph, self.device)
        run_plan = make_plan(graph, self.device, self.kernels).run
        report, recordings = Report(graph), self._recordings

        def run(arguments: list[Any]) -> list[Any]:
            for recording in recordings:
                recording[report] = None
            return run_plan(arguments)

        run._boxed_call = True  # type: ignore[attr-defined]
        return run

    @contextlib.contextmanager
    def recording(self) -> Iterator[Collection[Report]]:
        """Collects a report on each graph that runs meanwhile, on any thread."""
        reports: dict[Report, None] = {}
        self._recordings.append(reports)
        try:
            yield reports
        finally:
            self._recordings[:] = [each for each in self._recordings if each is not reports]

    def _compile_module(
        self, module: fx.GraphModule, example_inputs: Sequence[Any], is_inference: bool
    ) -> Compiled:
        context = TracingContext.try_get()
        # In training the weights change with every step, so a packed copy would serve only once.
        metadata = context.fw_metadata if context and is_inference else None
        weights = set(metadata.static_input_indices if metadata else ())
        with _disable_current_modes(), _without_collections():
            return self.compile_graph(import_graph(module, self.device.name, weights))


@contextlib.contextmanager
def _without_collections() -> Iterator[None]:
    """Emitting makes many short-lived objects, which would set off a scan of all of PyTorch's."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
