"""Ops that PyTorch's own decompositions reduce to ours, at no cost once they are fused."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import get_decompositions
from torch.utils import _pytree as pytree

from opwright.compiler.tensor_type import KERNEL_DTYPES

aten = torch.ops.aten

_OPS = [
    aten._prelu_kernel.default,
    aten._prelu_kernel_backward.default,
    aten.binary_cross_entropy_with_logits.default,
    aten.celu.default,
    aten.hardswish.default,
    aten.hardswish_backward.default,
    aten.hardtanh.default,
    aten.hardtanh_backward.default,
    aten.huber_loss.default,
    aten.huber_loss_backward.default,
    aten.isinf.default,
    aten.log_sigmoid_backward.default,
    aten.log_sigmoid_forward.default,
    aten.logsumexp.default,
    aten.mish_backward.default,
    aten.mse_loss_backward.default,
    aten.nan_to_num.default,
    aten.smooth_l1_loss_backward.default,
    aten.soft_margin_loss.default,
    aten.soft_margin_loss_backward.default,
]


@functools.cache
def decompositions(device_name: str) -> dict[Any, Callable[..., Any]]:
    """They apply only where the pieces can be fused: elsewhere the whole op is faster."""

    def guarded(decompose: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        tensors = [leaf for leaf in pytree.tree_leaves(args) if isinstance(leaf, torch.Tensor)]
        if all(t.device.type == device_name and t.dtype in KERNEL_DTYPES for t in tensors):
            return decompose(*args, **kwargs)
        return NotImplemented

    return {op: functools.partial(guarded, each) for op, each in get_decompositions(_OPS).items()}
