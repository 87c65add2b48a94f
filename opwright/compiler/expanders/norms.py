"""Normalizations. Group and batch norm are the library's layer norm, along other axes."""

from collections.abc import Sequence
from typing import Any

import torch

from opwright import ir
from opwright.compiler.builder import Builder, other_axes
from opwright.compiler.expansion import expander
from opwright.compiler.sizes import Shape, Size, divide, product
from opwright.compiler.tracing import DeclinedError
from opwright.compiler.values import Argument, Tensor
from opwright.ir.rows import center

aten = torch.ops.aten

Optional = Tensor | None


@ir.rowwise(ir.FLOAT_TYPES)
def sample_variance(x: ir.Value) -> ir.Value:
    # The sum is one of layer_norm's steps, which a kernel takes once.
    *_, squares = center(x)
    return squares / (ir.row_length() - 1).to(squares.dtype)


@ir.elementwise(ir.FLOAT_TYPES)
def moving_average(old: ir.Value, new: ir.Value, momentum: ir.Scalar) -> ir.Value:
    # Not lerp, which would turn an infinity into NaN.
    return (1 - momentum) * old + momentum * new


@ir.elementwise(ir.FLOAT_TYPES)
def inverse_deviation(variance: ir.Value, eps: ir.Scalar) -> ir.Value:
    return 1 / ir.math.sqrt(variance + eps)


@ir.elementwise(ir.FLOAT_TYPES)
def normalize(x: ir.Value, mean: ir.Value, scale: ir.Value, bias: ir.Value | None) -> ir.Value:
    return (x - mean) * scale if bias is None else ir.multiply_add(x - mean, scale, bias)


def _wide(x: Tensor) -> torch.dtype:
    """Statistics are kept in this, whatever the parameters' dtype."""
    return torch.promote_types(x.dtype, torch.float32)


def _last_axes(x: Tensor, shape: Shape) -> tuple[int, ...]:
    return tuple(range(x.rank - len(shape), x.rank))


def _gradients(
    b: Builder,
    operands: tuple[Tensor, Tensor, Tensor, Tensor],
    weight: Optional,
    axes: Sequence[int],
    parameter_axes: Sequence[int],
) -> Any:
    """`operands` are the result's gradient, the input, the mean and the scale."""
    wide = _wide(operands[1])
    across = other_axes(parameter_axes, operands[1].rank)
    grad_x = b.apply("LayerNormBackward", *operands, weight, dim=tuple(axes), dtype=wide)
    if not across:
        operands, across = (b.insert_dims(operands[0], [0]), *operands[1:]), (0,)
    grads = b.apply("LayerNormWeightBackward", *operands, dim=across, dtype=wide)
    return _shaped_as_outputs(b, grad_x, *grads)


def _shaped_as_outputs(b: Builder, *results: Optional) -> Any:
    pairs = zip(results, b.outputs, strict=True)
    return b.as_outputs(*(x and like and b.reshape(x, like.shape) for x, like in pairs))


@expander(aten.native_layer_norm.default)
def layer_norm(
    b: Builder, x: Tensor, shape: Shape, weight: Optional, bias: Optional, eps: Argument
) -> Any:
    axes = _last_axes(x, shape)
    return b.as_outputs(
        *b.apply("LayerNorm", x, weight, bias, eps, dim=axes, keepdim=True, dtype=_wide(x))
    )


@expander(aten.native_layer_norm_backward.default)
def layer_norm_backward(
    b: Builder,
    grad: Tensor,
    x: Tensor,
    shape: Shape,
    mean: Tensor,
    scale: Tensor,
    weight: Optional,
    *rest: Argument,
) -> Any:
    axes = _last_axes(x, shape)
    return _gradients(b, (grad, x, mean, scale), weight, axes, axes)


@expander(aten._fused_rms_norm.default)
def rms_norm(b: Builder, x: Tensor, shape: Shape, weight: Optional, eps: Argument) -> Any:
    eps = torch.finfo(_wide(x)).eps if eps is None else eps
    axes = _last_axes(x, shape)
    return b.as_outputs(*b.apply("RmsNorm", x, weight, eps, dim=axes, keepdim=True, dtype=_wide(x)))


@expander(aten._fused_rms_norm_backward.default)
def rms_norm_backward(
    b: Builder,
    grad: Tensor,
    x: Tensor,
    shape: Shape,
    scale: Tensor,
    weight: Optional,
    wanted: Argument,
) -> Any:
    axes, wide = _last_axes(x, shape), _wide(x)
    grad_x = b.apply("RmsNormBackward", grad, x, scale, weight, dim=axes, dtype=wide)
    across = tuple(range(x.rank + 1 - len(axes)))
    grad = b.insert_dims(grad, [0])
    return b.as_outputs(
        grad_x, b.apply("RmsNormWeightBackward", grad, x, scale, dim=across, dtype=wide)
    )


class _Groups:
    """Views with the channels split in two axes: the groups, and a group's channels."""

    def __init__(self, b: Builder, x: Tensor, groups: Size) -> None:
        size = divide(x.shape[1], groups)
        if size is None:
            raise DeclinedError("the channels are not known to divide into the groups")
        self.builder = b
        self.shape = (x.shape[0], groups, size, *x.shape[2:])
        self.axes = tuple(range(2, x.rank + 1))

    def data(self, x: Tensor) -> Tensor:
        return self.builder.reshape(x, self.shape)

    def parameter(self, x: Optional) -> Optional:
        return x and self.builder.reshape(x, self.shape[1:3] + (1,) * (len(self.axes) - 1))

    def statistic(self, x: Tensor) -> Tensor:
        return self.builder.insert_dims(x, self.axes)


@expander(aten.native_group_norm.default)
def group_norm(b: Builder, x: Tensor, weight: Optional, bias: Optional, *rest: Argument) -> Any:
    groups = _Groups(b, x, b.attributes["group"])
    operands = groups.data(x), groups.parameter(weight), groups.parameter(bias), b.attributes["eps"]
    return _shaped_as_outputs(b, *b.apply("LayerNorm", *operands, dim=groups.axes, dtype=_wide(x)))


@expander(aten.native_group_norm_backward.default)
def group_norm_backward(
    b: Builder,
    grad: Tensor,
    x: Tensor,
    mean: Tensor,
    scale: Tensor,
    weight: Optional,
    *rest: Argument,
) -> Any:
    groups = _Groups(b, x, b.attributes["group"])
    operands = groups.data(grad), groups.data(x), groups.statistic(mean), groups.statistic(scale)
    return _gradients(b, operands, groups.parameter(weight), groups.axes, (1, 2))


def _along_channels(b: Builder, x: Tensor, *vectors: Optional) -> list[Any]:
    return [vector and b.insert_dims(vector, range(1, x.rank - 1)) for vector in vectors]


def _running_scale(b: Builder, x: Tensor, variance: Tensor, eps: Argument, weight: Optional) -> Any:
    scale = b.apply(inverse_deviation, variance, eps, dtype=_wide(x))
    return scale, scale if weight is None else b.apply("Mul", scale, weight)


@expander(aten._native_batch_norm_legit_no_training.default)
def batch_norm_inference(
    b: Builder,
    x: Tensor,
    weight: Optional,
    bias: Optional,
    mean: Tensor,
    variance: Tensor,
    momentum: Argument,
    eps: Argument,
) -> Any:
    scale, factor = _running_scale(b, x, variance, eps, weight)
    result = b.apply(normalize, x, *_along_channels(b, x, mean, factor, bias), dtype=_wide(x))
    return b.as_outputs(
        result, *(x if used else None for x, used in zip((mean, scale), b.is_used[1:], strict=True))
    )


def _is_training(b: Builder) -> str | None:
    x = b.inputs[0]
    is_training = b.attributes["training"] and product([x.shape[0], *x.shape[2:]]) != 1
    return None if is_training else "it does not use the batch's statistics"


def _batch_norm(b: Builder, x: Tensor, weight: Optional, bias: Optional) -> Any:
    parameters = _along_channels(b, x, weight, bias)
    axes = other_axes(1, x.rank)
    return b.apply("LayerNorm", x, *parameters, b.attributes["eps"], dim=axes, dtype=_wide(x))


@expander(aten._native_batch_norm_legit.no_stats, validators=[_is_training])
def batch_norm(b: Builder, x: Tensor, weight: Optional, bias: Optional, *rest: Argument) -> Any:
    return b.as_outputs(*_batch_norm(b, x, weight, bias))


@expander(aten._native_batch_norm_legit_functional.default, validators=[_is_training])
def batch_norm_with_update(
    b: Builder,
    x: Tensor,
    weight: Optional,
    bias: Optional,
    old_mean: Tensor,
    old_variance: Tensor,
    *rest: Argument,
) -> Any:
    result, mean, scale = _batch_norm(b, x, weight, bias)
    variance = b.apply(sample_variance, x, dim=other_axes(1, x.rank), dtype=_wide(x))
    momentum = b.attributes["momentum"]
    new = [
        b.apply(moving_average, *pair, momentum)
        for pair in ((old_mean, mean), (old_variance, variance))
    ]
    return b.as_outputs(result, mean, scale, *new)


@expander(aten.native_batch_norm_backward.default)
def batch_norm_backward(
    b: Builder,
    grad: Tensor,
    x: Tensor,
    weight: Optional,
    running_mean: Tensor,
    running_variance: Tensor,
    mean: Tensor,
    scale: Tensor,
    *rest: Argument,
) -> Any:
    axes = other_axes(1, x.rank)
    if b.attributes["train"]:
        mean, scale, weight = _along_channels(b, x, mean, scale, weight)
        return _gradients(b, (grad, x, mean, scale), weight, axes, (1,))
    scales = _running_scale(b, x, running_variance, b.attributes["eps"], weight)
    mean, scale, factor = _along_channels(b, x, running_mean, *scales)
    grads = b.apply("LayerNormWeightBackward", grad, x, mean, scale, dim=axes, dtype=_wide(x))
    return b.as_outputs(b.apply("Mul", grad, factor), *grads)
