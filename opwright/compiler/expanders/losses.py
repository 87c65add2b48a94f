"""Negative log likelihood. It compares class numbers rather than gathers, and so fuses."""

from typing import Any

import torch

from opwright import ir
from opwright.compiler.builder import Builder
from opwright.compiler.expansion import expander
from opwright.compiler.sizes import Size
from opwright.compiler.values import Argument, Tensor

aten = torch.ops.aten

_NONE, _MEAN, _SUM = range(3)
_NO_CLASS = -1


@ir.elementwise([ir.DType.INT64])
def label_of(target: ir.Value, ignored: ir.Scalar) -> ir.Value:
    return ir.where(target.equals(ignored), _NO_CLASS, target)


@ir.rowwise([ir.DType.INT64])
def are_in_range(target: ir.Value, ignored: ir.Scalar, count: ir.Scalar) -> ir.Condition:
    return ir.row_product(target.equals(ignored) | ((target >= 0) & (target < count)))


@ir.rowwise(ir.FLOAT_TYPES)
def pick(x: ir.Value, is_label: ir.Condition) -> ir.Value:
    return ir.row_sum(ir.where(is_label, x, 0))


@ir.elementwise([ir.DType.INT32])
def is_class(label: ir.Value, number: ir.Value) -> ir.Condition:
    return label.equals(number)


@ir.elementwise(ir.FLOAT_TYPES)
def negated_where(condition: ir.Condition, x: ir.Value, weight: ir.Value | None) -> ir.Value:
    return ir.where(condition, -(x if weight is None else x * weight), 0)


def _labels(b: Builder, target: Tensor, ignored: Argument, classes: Size) -> tuple[Tensor, Tensor]:
    """Each row's class, and a mask with the classes as its last axis."""
    label = b.apply(label_of, target, ignored, dtype=torch.int64)
    numbers = b.arange(classes, torch.int32)
    return label, b.apply(is_class, b.insert_dims(label, [-1]), numbers, dtype=torch.int32)


@expander(aten.nll_loss_forward.default)
def nll_loss(
    b: Builder, x: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignored: Argument
) -> Any:
    is_valid = b.apply(are_in_range, target, ignored, x.shape[-1], dtype=torch.int64)
    b.call(aten._assert_scalar.default, is_valid, "nll_loss: a target is out of bounds")

    wide = torch.promote_types(x.dtype, torch.float32)
    label, is_label = _labels(b, target, ignored, x.shape[-1])
    counts = b.apply("Ne", label, _NO_CLASS)
    share = None if weight is None else b.apply(pick, weight, is_label, dim=-1, dtype=wide)
    losses = b.apply(negated_where, counts, b.apply(pick, x, is_label, dim=-1, dtype=wide), share)
    if reduction == _NONE and x.rank == 2:
        return b.as_outputs(losses, b.copy(0, b.outputs[1]))
    total_weight = b.apply("Total", counts if share is None else share, dtype=wide)
    loss = b.apply("Total", losses)
    return b.as_outputs(
        b.apply("Div", loss, total_weight) if reduction == _MEAN else loss, total_weight
    )


@expander(aten.nll_loss_backward.default)
def nll_loss_backward(
    b: Builder,
    grad: Tensor,
    x: Tensor,
    target: Tensor,
    weight: Tensor | None,
    reduction: int,
    ignored: Argument,
    total_weight: Tensor,
) -> Any:
    _, is_label = _labels(b, target, ignored, x.shape[-1])
    grad = b.apply("Div", grad, total_weight) if reduction == _MEAN else grad
    grad = b.insert_dims(grad, [-1]) if grad.rank == x.rank - 1 else grad
    return b.as_outputs(b.apply(negated_where, is_label, grad, weight))
