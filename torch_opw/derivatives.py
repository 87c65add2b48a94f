"""How autograd differentiates the device's custom ops.

An ordinary backward pass uses the kernels. Anything else (forward mode, a second derivative,
`torch.func`) gets the same arithmetic in PyTorch's own ops, whose derivatives are all known.
"""

from typing import Any

import torch
from torch.autograd import forward_ad

Tensor = torch.Tensor

_LIBRARY = torch.library.Library("opw", "IMPL")


def _is_transformed() -> bool:
    return forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active()


def _needs_gradient(*inputs: Tensor) -> bool:
    return torch.is_grad_enabled() and any(tensor.requires_grad for tensor in inputs)


def _kernel(op: Any, *inputs: Tensor) -> Any:
    with torch._C._AutoDispatchBelowAutograd():
        return op(*inputs)


class _Swiglu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gate: Tensor, up: Tensor) -> Any:
        ctx.save_for_backward(gate, up)
        return _kernel(torch.ops.opw.swiglu.default, gate, up)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Any:
        return torch.ops.opw.swiglu_backward(*grads, *ctx.saved_tensors)


def _swiglu(gate: Tensor, up: Tensor) -> Any:
    if _is_transformed():
        return gate * gate.sigmoid() * up
    if _needs_gradient(gate, up):
        return _Swiglu.apply(gate, up)
    return _kernel(torch.ops.opw.swiglu.default, gate, up)


def _swiglu_backward(grad: Tensor, gate: Tensor, up: Tensor) -> Any:
    if _is_transformed() or _needs_gradient(grad, gate, up):
        weight = gate.sigmoid()
        return grad * up * weight * (1 + gate * (1 - weight)), grad * gate * weight
    return _kernel(torch.ops.opw.swiglu_backward.default, grad, gate, up)


def register() -> None:
    _LIBRARY.impl("swiglu", _swiglu, "Autograd")
    _LIBRARY.impl("swiglu_backward", _swiglu_backward, "Autograd")
