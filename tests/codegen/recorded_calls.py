"""Calls of structured ops, recorded while OpInfo's samples run forward and backward on the CPU."""

import contextlib
import itertools
import warnings
from collections import defaultdict

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from tests.codegen.structured_groups import structured_groups

SAMPLES_PER_OPINFO = 16
CALLS_PER_GROUP = 24


def overload(function):
    name = function.func.name
    return getattr(getattr(torch.ops.aten, str(name.name)), name.overload_name or "default")


def copied(value, device):
    """Copies the tensors in `value`, with their strides and offsets."""

    def copy(tensor):
        memory = torch.empty(0, dtype=tensor.dtype).set_(tensor.untyped_storage())
        layout = tensor.shape, tensor.stride(), tensor.storage_offset()
        return memory.to(device, copy=True).as_strided(*layout)

    return tree_map_only(torch.Tensor, copy, value)


class _Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = defaultdict(list)
        self._groups = {
            overload(function): (name, {out.name for out in function.func.arguments.out})
            for name, group in structured_groups().items()
            for function in group.functions()
        }

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        if func not in self._groups or not tensors or not all(map(_is_plain, tensors)):
            return func(*args, **kwargs)
        name, outs = self._groups[func]
        call = copied((args, {k: v for k, v in kwargs.items() if k not in outs}), "cpu")
        result = func(*args, **kwargs)
        self.calls[name].append(call)
        return result


def _is_plain(tensor):
    return tensor.layout == torch.strided and not (tensor.is_conj() or tensor.is_neg())


def _run_opinfo(info, recorder):
    supported = info.supported_dtypes("cpu")
    dtype = next((d for d in (torch.float32, torch.int64) if d in supported), None)
    if dtype is None or info.name.startswith("jiterator"):
        return
    differentiable = info.supports_autograd and dtype.is_floating_point
    samples = info.sample_inputs("cpu", dtype, requires_grad=differentiable)
    for sample in itertools.islice(samples, SAMPLES_PER_OPINFO):
        # A sample is only a source of calls. One that the CPU can't finish gives fewer.
        with recorder, contextlib.suppress(RuntimeError):
            results = tree_leaves(info(sample.input, *sample.args, **sample.kwargs))
            outputs = [r for r in results if isinstance(r, torch.Tensor) and r.requires_grad]
            torch.autograd.backward(outputs, [torch.ones_like(output) for output in outputs])


def _run_own_samples():
    """For the groups that no OpInfo reaches."""
    aten = torch.ops.aten
    x, image = torch.randn(3, 4), torch.randn(1, 2, 4, 5)
    index = torch.tensor([[0, 2], [1, 0]])
    aten.clamp_max(x, 0.5)
    aten.isin(index, 2)
    aten.isin(2, index)
    aten.norm(x, 3, [1], False, dtype=torch.float64)
    aten._addmm_activation(x[0, :3], x, x.t(), use_gelu=True)
    aten.scatter(x, 1, index, x, reduce="add")
    aten.scatter(x, 1, index, 2.0, reduce="multiply")
    aten._convert_indices_from_coo_to_csr(torch.tensor([0, 0, 2]), 3, out_int32=True)
    aten._convert_indices_from_csr_to_coo(torch.tensor([0, 2, 2, 3]), torch.tensor([1, 2, 0]))
    aten.slow_conv_transpose2d(image, torch.randn(2, 3, 2, 2), [2, 2], torch.randn(3), [2, 1])
    aten.slow_conv_transpose2d(image, torch.randn(2, 3, 2, 2), [2, 2])
    eight_bits, scale = torch.randn(16, 16).to(torch.float8_e4m3fn), ([torch.ones(())], [0], [0])
    aten._scaled_mm_v2(eight_bits, eight_bits.t(), *scale, *scale, None, torch.float32)
    for name in ("_upsample_bicubic2d_aa", "_upsample_lanczos2d_aa"):
        resized = getattr(aten, name)(image, [3, 7], False)
        getattr(aten, f"{name}_backward")(resized, [3, 7], image.shape, False)


def recorded_calls():
    """Returns (args, kwargs) of functional calls, by the functional variant's name."""
    torch.manual_seed(0)
    recorder = _Recorder()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for info in op_db:
            _run_opinfo(info, recorder)
        with recorder:
            _run_own_samples()
    # Evenly spaced, so that they come from many OpInfos.
    return {
        name: calls[:: -(-len(calls) // CALLS_PER_GROUP)] for name, calls in recorder.calls.items()
    }
