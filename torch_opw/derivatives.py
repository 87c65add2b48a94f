"""How autograd differentiates the device's custom ops."""

from typing import Any

import torch


def _save_inputs(ctx: Any, inputs: tuple[torch.Tensor, ...], output: torch.Tensor) -> None:
    ctx.save_for_backward(*inputs)


def _swiglu_backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    gate_grad, up_grad = torch.ops.opw.swiglu_backward(grad, *ctx.saved_tensors)
    return gate_grad, up_grad


def register() -> None:
    torch.library.register_autograd("opw::swiglu", _swiglu_backward, setup_context=_save_inputs)
