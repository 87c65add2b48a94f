"""Every structured group of PyTorch, through generated wrappers, against the CPU's own."""

import gc
import warnings
from typing import NamedTuple

import pytest
import torch
from torch.utils._pytree import tree_leaves

from tests.codegen.recorded_calls import copied, overload, recorded_calls
from tests.codegen.structured_groups import structured_groups
from tests.codegen.toy import hook_events, probe

# Not the current device, so a kernel runs only under a wrapper's guard.
DEVICE = "toy:1"
# These are generated and compiled too, but have no CPU kernel to compare with.
CUDA_ONLY = {"_scaled_addmm", "_scaled_grouped_mm_v2"}
GROUPS = {name: group for name, group in structured_groups().items() if name not in CUDA_ONLY}
CALLS = recorded_calls()
IN_PLACE = [name for name, group in GROUPS.items() if group.inplace]

# The toy kernels call the CPU's out variant, whose own meta warns about an output that fits.
CPU_META_RESIZES_AGAIN = {"isin", "mse_loss", "smooth_l1_loss"}
# What these CPU kernels do after their meta is no part of a wrapper.
CPU_KERNEL_CHECKS_DTYPE = {"norm"}
CPU_KERNEL_RESTRIDES = {
    "reflection_pad3d",
    "reflection_pad3d_backward",
    "replication_pad2d",
    "replication_pad3d",
    "triangular_solve",
}


def _every_other(like):
    return like.new_zeros(*like.shape, 2)[..., 1]


def _transposed(like):
    """Only the last two dimensions: the CPU's `tril` writes out of bounds if batches move too."""
    return like.new_zeros(like.shape) if like.dim() < 2 else like.new_zeros(like.mT.shape).mT


OUT_TENSORS = {
    "fitting": lambda like: like.new_zeros(like.shape),
    "empty": lambda like: like.new_zeros(0),
    "wrong_size": lambda like: like.new_zeros(like.numel() + 3, 2),
    "strided": _every_other,
    "transposed": _transposed,
    "wider_dtype": lambda like: like.new_zeros(like.shape, dtype=torch.float64),
    "narrower_dtype": lambda like: like.new_zeros(like.shape, dtype=torch.int16),
}


class Outcome(NamedTuple):
    results: list
    error: str | None
    warned_of_resize: bool


def run(function, args, kwargs, device):
    args, kwargs = copied((args, kwargs), device)
    written = [kwargs[out.name] for out in function.func.arguments.out]
    if function.func.name.name.inplace:
        written = [args[0]]
    results, error = [], None
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            results = tree_leaves(overload(function)(*args, **kwargs))
        except (RuntimeError, TypeError, ValueError) as exception:
            error = str(exception).partition("\n")[0]
    assert all(result is tensor for result, tensor in zip(results, written, strict=False))
    return Outcome(results, error, any("was resized" in str(each.message) for each in caught))


def assert_matches_cpu(function, args, kwargs):
    """Returns whether the call succeeded."""
    expected = run(function, args, kwargs, "cpu")
    kernel_calls = probe.kernel_calls()
    with hook_events() as events:
        actual = run(function, args, kwargs, DEVICE)

    name = f"aten::{function.func.name}"
    seen = [event.split()[0] for event in events if event.split()[1] == name]
    assert seen == ["before", "failed" if actual.error else "after"]
    assert probe.current_device() == 0
    assert actual.error == expected.error
    if function.root_name not in CPU_META_RESIZES_AGAIN:
        assert actual.warned_of_resize == expected.warned_of_resize
    refused = (actual.error or "").startswith(("Expected out tensor", "Bad in-place call"))
    if refused and function.root_name not in CPU_KERNEL_CHECKS_DTYPE:
        assert probe.kernel_calls() == kernel_calls, "the wrapper refuses it, not the CPU kernel"
    for one, wanted in zip(actual.results, expected.results, strict=True):
        assert one.device == torch.device(DEVICE)
        assert one.stride() == wanted.stride() or function.root_name in CPU_KERNEL_RESTRIDES
        torch.testing.assert_close(one.cpu(), wanted, rtol=0, atol=0, equal_nan=True)
    return actual.error is None


def with_outs(group, args, kwargs, make):
    results = tree_leaves(overload(group.functional)(*args, **kwargs))
    outs = zip(group.out.func.arguments.out, results, strict=True)
    return kwargs | {out.name: make(result) for out, result in outs}


def test_every_group_has_calls():
    assert len(GROUPS) >= 275
    assert CALLS.keys() == GROUPS.keys()


@pytest.mark.parametrize("name", GROUPS)
def test_functional(name):
    for args, kwargs in CALLS[name]:
        assert assert_matches_cpu(GROUPS[name].functional, args, kwargs)


@pytest.mark.parametrize("name", IN_PLACE)
def test_in_place(name):
    succeeded = [assert_matches_cpu(GROUPS[name].inplace, *call) for call in CALLS[name]]
    assert any(succeeded)


@pytest.mark.parametrize("kind", OUT_TENSORS)
@pytest.mark.parametrize("name", GROUPS)
def test_out(name, kind):
    group = GROUPS[name]
    succeeded = [
        assert_matches_cpu(group.out, args, with_outs(group, args, kwargs, OUT_TENSORS[kind]))
        for args, kwargs in CALLS[name]
    ]
    assert all(succeeded) or kind not in ("fitting", "empty")


def test_resizing_an_out_with_elements_warns():
    x = torch.ones(3)
    assert run(GROUPS["neg"].out, (x,), {"out": torch.ones(2)}, DEVICE).warned_of_resize
    assert not run(GROUPS["neg"].out, (x,), {"out": torch.ones(0)}, DEVICE).warned_of_resize


@pytest.mark.parametrize("name", GROUPS)
def test_out_on_another_device_is_refused(name):
    group = GROUPS[name]
    args, kwargs = CALLS[name][0]
    outs = with_outs(group, args, kwargs, OUT_TENSORS["fitting"])
    outs = copied(outs, "toy:0") | copied(kwargs, DEVICE)
    kernel_calls = probe.kernel_calls()
    with pytest.raises(RuntimeError, match=r"device|toy:0"):
        overload(group.out)(*copied(args, DEVICE), **outs)
    assert probe.kernel_calls() == kernel_calls


@pytest.mark.parametrize("function", [torch.mm, lambda a, b: torch.cat([a, b]), torch.add])
def test_inputs_on_two_devices_are_refused(function):
    x = torch.ones(2, 2)
    with pytest.raises(RuntimeError, match="same device"):
        function(x.to(DEVICE), x)


@pytest.mark.parametrize("function", [torch.mul, torch.gt, torch.logaddexp])
def test_cpu_scalar_tensor_joins_device_tensors(function):
    scalar, x = torch.tensor(0.5), torch.randn(3)
    result = function(scalar, x.to(DEVICE))
    assert result.device == torch.device(DEVICE)
    torch.testing.assert_close(result.cpu(), function(scalar, x))


@pytest.mark.parametrize("name", ["cat", "_linalg_svd"])
def test_no_memory_is_retained(name):
    group = GROUPS[name]
    gc.collect()
    before = probe.live_blocks()
    for args, kwargs in CALLS[name]:
        run(group.functional, args, kwargs, DEVICE)
        for make in OUT_TENSORS.values():
            run(group.out, args, with_outs(group, args, kwargs, make), DEVICE)
    gc.collect()
    assert probe.live_blocks() == before

    # While a result lives, its own block is all that does.
    args, kwargs = CALLS[name][0]
    kept = run(group.functional, args, kwargs, DEVICE).results
    assert probe.live_blocks() == before + len(kept)
