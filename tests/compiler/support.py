"""Runs a function eagerly on the CPU and compiled on the device, and prints graphs."""

import textwrap

import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils import _pytree as pytree

import torch_opw
from opwright.compiler.importer import import_graph
from opwright.compiler.printing import to_text
from opwright.device import registered_backend


def compiler():
    return registered_backend().compiler


def on_device(tree):
    def move(tensor):
        return tensor.detach().to("opw").requires_grad_(tensor.requires_grad)

    return pytree.tree_map_only(torch.Tensor, move, tree)


def assert_matches(actual, expected, **tolerances):
    torch.testing.assert_close(actual, expected, check_device=False, equal_nan=True, **tolerances)


def check(function, *arguments, dynamic=False, **tolerances):
    """Compares results, mutated inputs and gradients. Returns a report on each graph that ran."""

    def run(callee, inputs):
        torch.manual_seed(0)
        results = callee(*inputs)
        leaves = [t for t in pytree.tree_leaves(inputs) if torch.is_tensor(t) and t.requires_grad]
        ends = [t for t in pytree.tree_leaves(results) if torch.is_tensor(t) and t.requires_grad]
        seeds = [torch.linspace(-1, 2, t.numel()).view(t.shape).to(t) for t in ends]
        gradients = torch.autograd.grad(ends, leaves, seeds, allow_unused=True) if ends else ()
        return results, inputs, gradients

    compiled = torch.compile(function, backend="opw", fullgraph=True, dynamic=dynamic)
    explanation = torch_opw.explain(run, compiled, on_device(arguments))
    assert_matches(explanation.result, run(function, arguments), **tolerances)
    assert explanation.graphs
    return explanation.graphs


def imported(function, *arguments):
    """The function's graph before any pass."""
    module = make_fx(lambda *a: pytree.tree_leaves(function(*a)), tracing_mode="fake")
    return import_graph(module(*on_device(arguments)), "opw")


def assert_prints(graph, text):
    assert to_text(graph) == textwrap.dedent(text).strip()
