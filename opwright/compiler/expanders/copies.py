"""Copies, casts and fills. In a kernel with their consumers they touch no memory."""

from typing import Any

import torch

from opwright.compiler.builder import Builder
from opwright.compiler.expansion import expander
from opwright.compiler.tracing import DeclinedError, check_fits
from opwright.compiler.values import Argument, Tensor, tensors_in

aten = torch.ops.aten


@expander(
    aten._to_copy.default,
    aten.clone.default,
    aten.lift_fresh_copy.default,
    torch.ops.prims.convert_element_type.default,
)
def clone(b: Builder, x: Tensor, *options: Argument) -> Any:
    return b.copy(x, b.outputs[0])


@expander(aten.copy.default, aten.fill.Tensor)
def copy(b: Builder, replaced: Tensor, source: Tensor, *options: Argument) -> Any:
    return b.copy(source, b.outputs[0])


@expander(
    aten.fill.Scalar,
    aten.full.default,
    aten.full_like.default,
    aten.new_full.default,
    aten.scalar_tensor.default,
)
def full(b: Builder, *arguments: Argument) -> Any:
    number = next(b.attributes[key] for key in ("fill_value", "value", "s") if key in b.attributes)
    check_fits(number, b.outputs[0].dtype)
    return b.copy(number, b.outputs[0])


@expander(aten.new_zeros.default, aten.zero.default, aten.zeros.default, aten.zeros_like.default)
def zeros(b: Builder, *arguments: Argument) -> Any:
    return b.copy(0, b.outputs[0])


@expander(aten.new_ones.default, aten.ones.default, aten.ones_like.default)
def ones(b: Builder, *arguments: Argument) -> Any:
    return b.copy(1, b.outputs[0])


@expander(aten.arange.default)
def arange(b: Builder, end: Argument, *options: Argument) -> Any:
    result = b.outputs[0]
    # The graph keeps the numbers, so there must not be many.
    if not isinstance(end, int) or end > 1 << 16 or result.dtype is not torch.int64:
        raise DeclinedError("it is not a short, constant range of int64")
    return b.arange(end, result.dtype)


@expander(aten.cat.default)
def cat(b: Builder, parts: tuple[Tensor, ...], dim: int) -> Any:
    filled = [part for part in tensors_in(parts) if 0 not in part.shape]
    if len(filled) != 1:
        raise DeclinedError("a kernel writes whole tensors only")
    return b.copy(filled[0], b.outputs[0])
