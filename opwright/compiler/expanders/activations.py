"""Activations that are not one native op. `decompositions.py` lists those that PyTorch reduces."""

from math import inf
from typing import Any

import torch

from opwright import ir
from opwright.compiler.builder import Builder
from opwright.compiler.expansion import expander
from opwright.compiler.values import Argument, Tensor

aten = torch.ops.aten


@ir.rowwise(ir.FLOAT_TYPES)
def zero_if_masked(weights: ir.Value, scores: ir.Value) -> ir.Value:
    return ir.where(ir.row_max(scores).equals(-inf), 0, weights)


@expander(aten._safe_softmax.default)
def safe_softmax(b: Builder, x: Tensor, dim: int, dtype: Argument) -> Any:
    weights = b.apply("Softmax", x, dim=dim, dtype=dtype, half_to_float=False)
    return b.as_outputs(b.apply(zero_if_masked, weights, x, dim=dim, dtype=dtype))


@expander(aten.glu.default)
def glu(b: Builder, x: Tensor, dim: int) -> Any:
    shape, strides = b.outputs[0].shape, x.type.strides
    halves = (b.view(x, shape, strides, offset) for offset in (0, shape[dim] * strides[dim]))
    return b.as_outputs(b.apply("Glu", *halves))
