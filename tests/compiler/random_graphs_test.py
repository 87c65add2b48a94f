"""Random programs match eager on the CPU: results, mutated inputs, aliasing and gradients."""

import itertools
import os

import pytest
import torch

from tests.compiler.random_graphs import random_program
from tests.compiler.support import assert_matches

FIRST, COUNT = (
    int(os.environ.get(name, default)) for name, default in [("FIRST_SEED", 0), ("GRAPHS", 200)]
)


def run(function, inputs):
    results = function(*inputs)
    leaves = [tensor for tensor in inputs if tensor.requires_grad]
    ends = [tensor for tensor in results if tensor.requires_grad]
    seeds = [torch.linspace(-1, 1, end.numel()).view(end.shape).to(end) for end in ends]
    gradients = torch.autograd.grad(ends, leaves, seeds, materialize_grads=True) if ends else ()
    return [*results, *inputs], gradients


def aliases(tensors):
    pairs = itertools.combinations(tensors, 2)
    return [a.numel() * b.numel() > 0 and torch._C._is_alias_of(a, b) for a, b in pairs]


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_random_program(seed):
    program = random_program(seed)
    print(program)
    expected, expected_gradients = run(program.function(), program.inputs("cpu"))
    compiled = torch.compile(
        program.function(), backend="opw", fullgraph=True, dynamic=program.is_dynamic
    )
    actual, gradients = run(compiled, program.inputs("opw"))

    for ours, theirs, tolerance in zip(actual, expected, program.tolerances, strict=True):
        assert_matches(ours, theirs, rtol=0, atol=tolerance)
    assert aliases(actual) == aliases(expected)
    for ours, theirs in zip(gradients, expected_gradients, strict=True):
        scale = max(float(theirs.abs().max()), 1) if theirs.numel() else 1
        assert_matches(ours, theirs, rtol=0, atol=program.gradient_tolerance * scale)
