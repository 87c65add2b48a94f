"""Dropout. An eager call draws the mask, so a seed gives the numbers that it gives eagerly."""

import dataclasses
from typing import Any

import torch

from opwright import ir
from opwright.compiler.builder import Builder
from opwright.compiler.expansion import expander
from opwright.compiler.tensor_type import TensorType
from opwright.compiler.values import Argument, Tensor

aten = torch.ops.aten


@ir.elementwise(ir.FLOAT_TYPES)
def scale_kept(x: ir.Value, mask: ir.Condition, scale: ir.Scalar) -> ir.Value:
    # By a product, so that a dropped NaN stays one, as it does eagerly.
    return x * mask.to(scale.dtype) * scale


def _draws(b: Builder) -> str | None:
    is_drawn = b.attributes["train"] in (True, None) and isinstance(b.attributes["p"], float)
    return None if is_drawn else "it draws no mask, or its rate varies"


@expander(aten.native_dropout.default, validators=[_draws])
def dropout(b: Builder, x: Tensor, rate: float, train: Argument) -> Any:
    kind = dataclasses.replace(b.outputs[1], dtype=torch.bool)
    options = {"dtype": kind.dtype, "device": kind.device}
    # Numbers are drawn in the order of memory, and this op's result is always contiguous.
    flat = TensorType.dense([kind.element_count], kind.dtype, kind.device)
    blank = b.call(aten.empty_strided.default, flat.shape, flat.strides, like=flat, **options)
    mask = b.view(b.call(aten.bernoulli.p, blank, 1 - rate, like=flat), kind.shape, kind.strides)
    return b.as_outputs(b.apply(scale_kept, x, mask, 0.0 if rate == 1 else 1 / (1 - rate)), mask)


@expander(aten.native_dropout_backward.default)
def dropout_backward(b: Builder, grad: Tensor, mask: Tensor, scale: Argument) -> Any:
    return b.as_outputs(b.apply(scale_kept, grad, mask, scale))
