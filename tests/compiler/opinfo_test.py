"""The OpInfo samples of every op that runs natively, compiled, against eager on the CPU.

An entry's samples are one graph. By default a seeded few of them run; OPINFO_DTYPES runs them all.
"""

import os
import random

import pytest
import torch
from torch.utils import _pytree as pytree

import torch_opw
from opwright.conform import database
from opwright.conform.compare import Comparison
from opwright.conform.results import Case, Check
from opwright.conform.tensors import Replica, tensors_in

DEVICE = torch.device("opw", 0)
ALL_OF = os.environ.get("OPINFO_DTYPES")


def cases():
    if ALL_OF:
        return [Case(op, dtype) for dtype in ALL_OF.split(",") for op in database.ENTRIES]
    rng = random.Random(0)
    dtypes = ["float32", "float32", "bfloat16", "float64", "int64", "uint8", "bool"]
    return [Case(op, rng.choice(dtypes)) for op in rng.sample(sorted(database.ENTRIES), 200)]


def arguments(sample, device):
    args, kwargs = Replica(device).copy((sample.args, sample.kwargs))
    return (*args, *sample.cpu_args), kwargs


def is_native(op, sample):
    args, kwargs = arguments(sample, DEVICE)
    state = torch.opw.get_rng_state()
    try:
        with torch_opw.no_fallback(), torch.no_grad():
            steps = torch_opw.explain(op, *args, **kwargs).steps
    except (NotImplementedError, AssertionError):  # The second is from ops that only CUDA has.
        return False
    return torch.equal(state, torch.opw.get_rng_state()) and any(
        step.op != "Cast" for step in steps
    )


def run(function, samples, device):
    calls = [arguments(sample, device) for sample in samples]
    results = function(calls)
    parts = [
        sample.differentiable_part(result) for sample, result in zip(samples, results, strict=True)
    ]
    ends = [tensor for tensor in tensors_in(parts) if tensor.requires_grad]
    leaves = [tensor for tensor in tensors_in(calls) if tensor.requires_grad]
    seeds = [torch.linspace(-1, 2, end.numel()).view(end.shape).to(end) for end in ends]
    gradients = torch.autograd.grad(ends, leaves, seeds, materialize_grads=True) if ends else ()
    return pytree.tree_leaves(results), gradients


@pytest.mark.parametrize("case", cases(), ids=lambda case: f"{case.op}-{case.dtype}")
def test_samples(case):
    checks, op = database.applicable_checks(case), database.ENTRIES[case.op].op
    if not checks or database.returns_uninitialized_memory(case):
        pytest.skip("the CPU has no result to compare with")
    # Eager rounds a 16-bit gradient at steps of its own choosing.
    differentiates = Check.GRAD in checks and case.dtype in ("float32", "float64")
    samples = database.samples(case, requires_grad=differentiates, thorough=False)
    if not ALL_OF:
        samples = random.Random(case.op).sample(samples, min(len(samples), 4))
    samples = [sample for sample in samples if is_native(op, sample)]
    if not samples:
        pytest.skip("it is not native")

    def call_each(calls):
        return [op(*args, **kwargs) for args, kwargs in calls]

    compiled = torch.compile(call_each, backend="opw", dynamic=False)
    explanation = torch_opw.explain(run, compiled, samples, DEVICE)
    assert explanation.graphs
    expected = run(call_each, samples, torch.device("cpu"))
    for kind, ours, theirs in zip(
        ("output", "gradient"), explanation.result, expected, strict=True
    ):
        tolerance = database.tolerance(case, Check.FORWARD, "opw")
        Comparison(DEVICE, tolerance, values=True).outputs(kind, ours, theirs)
