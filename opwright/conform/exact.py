"""--allow-exact: a device is not wrong for rounding less than the CPU does."""

from typing import Any

import torch

from opwright.conform.tensors import map_tensors, tensors_in


def in_float64(value: Any) -> Any:
    def widen(tensor: torch.Tensor) -> torch.Tensor:
        if not tensor.is_floating_point():
            return tensor
        return tensor.detach().double().requires_grad_(tensor.requires_grad)

    return map_tensors(widen, value)


def give_way(expected: Any, actual: Any, exact: Any) -> None:
    """Moves each expected element toward the device's, but no further than to the exact one."""
    for tensors in zip(tensors_in(expected), tensors_in(actual), tensors_in(exact), strict=False):
        theirs, ours, right = (tensor.detach().cpu() for tensor in tensors)
        if theirs.is_floating_point() and theirs.shape == ours.shape == right.shape:
            ours, right = ours.to(theirs.dtype), right.to(theirs.dtype)
            moved = ours.clamp(theirs.minimum(right), theirs.maximum(right))
            # Through `data`, since the backward pass may have saved this tensor.
            theirs.data[...] = moved.where(~moved.isnan(), theirs)
