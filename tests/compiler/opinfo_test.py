"""The OpInfo samples of every op that runs natively, compiled, against eager on the CPU.

An entry's samples are one graph. By default a seeded few of them run; OPINFO_DTYPES runs them all.
"""

import functools
import os
import random

import pytest
import torch
from torch.utils import _pytree as pytree

import torch_opw
from opwright.conform import database
from opwright.conform.compare import Comparison, MismatchError
from opwright.conform.results import Case, Check
from opwright.conform.tensors import Replica, tensors_in

DEVICE, HOST = torch.device("opw", 0), torch.device("cpu")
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
    state = torch.opw.get_rng_state()
    try:
        args, kwargs = arguments(sample, DEVICE)
        with torch_opw.no_fallback(), torch.no_grad():
            steps = torch_opw.explain(op, *args, **kwargs).steps
    except NotImplementedError, AssertionError:  # The second is from ops that only CUDA has.
        return False
    return torch.equal(state, torch.opw.get_rng_state()) and any(
        step.op != "Cast" for step in steps
    )


def widened(tensor):
    if not tensor.is_floating_point():
        return tensor
    return tensor.detach().double().requires_grad_(tensor.requires_grad)


def run(function, samples, device, convert=lambda tensor: tensor):
    """The outputs, then the gradients."""
    calls = pytree.tree_map_only(
        torch.Tensor, convert, [arguments(each, device) for each in samples]
    )
    results = function(calls)
    parts = [
        sample.differentiable_part(result) for sample, result in zip(samples, results, strict=True)
    ]
    ends = [tensor for tensor in tensors_in(parts) if tensor.requires_grad]
    leaves = [tensor for tensor in tensors_in(calls) if tensor.requires_grad]
    seeds = [torch.linspace(-1, 2, end.numel()).view(end.shape).to(end) for end in ends]
    gradients = torch.autograd.grad(ends, leaves, seeds, materialize_grads=True) if ends else ()
    return [*pytree.tree_leaves(results), *gradients]


def is_as_accurate(ours, theirs, truth):
    """Where terms cancel, the order of a sum shows. Then float64 judges between the two."""
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype) or not ours.is_floating_point():
        return False
    own, other = ((each.cpu() - truth).abs().max() for each in (ours, theirs))
    return own <= 3 * other + torch.finfo(ours.dtype).eps * truth.abs().max()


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
    if not explanation.graphs:
        pytest.skip("Dynamo makes no graph of it")
    comparison = Comparison(DEVICE, database.tolerance(case, Check.FORWARD, "opw"), values=True)
    truth = functools.cache(lambda: run(call_each, samples, HOST, widened))
    pairs = zip(explanation.result, run(call_each, samples, HOST), strict=True)
    for index, (ours, theirs) in enumerate(pairs):
        try:
            comparison.outputs(f"result {index},", ours, theirs)
        except MismatchError:
            if not is_as_accurate(ours, theirs, truth()[index]):
                raise
