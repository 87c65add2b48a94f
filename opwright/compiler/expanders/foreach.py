"""The `_foreach` ops of optimizers, as one op a tensor. A parameter's step is then one kernel."""

from typing import Any

import torch
from torch._ops import OpOverload

from opwright.compiler.builder import Builder
from opwright.compiler.expansion import expander
from opwright.compiler.values import Argument, Tensor

aten = torch.ops.aten

_UNARY = ["abs", "exp", "log", "neg", "reciprocal", "rsqrt", "sigmoid", "sign", "sqrt", "tanh"]
_NUMBERS = ("Scalar", "ScalarList")
_TENSORS = ("List", "Tensor")


def _overloads(
    name: str, overloads: tuple[str, ...], single: OpOverload
) -> dict[OpOverload, OpOverload]:
    packet = getattr(aten, f"_foreach_{name}")
    return {getattr(packet, each): single for each in overloads if each in packet.overloads()}


_SINGLE = {
    **{getattr(aten, f"_foreach_{name}").default: getattr(aten, name).default for name in _UNARY},
    **_overloads("add", _NUMBERS + _TENSORS, aten.add.Tensor),
    **_overloads("sub", _NUMBERS + _TENSORS, aten.sub.Tensor),
    **_overloads("mul", _NUMBERS + _TENSORS, aten.mul.Tensor),
    **_overloads("div", _NUMBERS + _TENSORS, aten.div.Tensor),
    **_overloads("addcmul", _NUMBERS, aten.addcmul.default),
    **_overloads("addcdiv", _NUMBERS, aten.addcdiv.default),
    **_overloads("lerp", _NUMBERS, aten.lerp.Scalar),
    **_overloads("lerp", _TENSORS, aten.lerp.Tensor),
    **_overloads("pow", _NUMBERS, aten.pow.Tensor_Scalar),
    **_overloads("pow", _TENSORS, aten.pow.Tensor_Tensor),
    **_overloads("pow", ("ScalarAndTensor",), aten.pow.Scalar),
    **_overloads("maximum", _NUMBERS, aten.clamp_min.default),
    **_overloads("maximum", _TENSORS, aten.clamp_min.Tensor),
    **_overloads("minimum", _NUMBERS, aten.clamp_max.default),
    **_overloads("minimum", _TENSORS, aten.clamp_max.Tensor),
    **_overloads("clamp_min", _NUMBERS, aten.clamp_min.default),
    **_overloads("clamp_max", _NUMBERS, aten.clamp_max.default),
    **_overloads("copy", ("default",), aten.copy.default),
}


def _is_on_device(b: Builder) -> str | None:
    """Step counts live on the host, where one call for them all is the cheapest."""
    is_ours = all(kind.device.type == b.target.name for kind in b.outputs)
    return None if is_ours and b.inputs else "its tensors are on the host"


@expander(*_SINGLE, validators=[_is_on_device])
def foreach(b: Builder, *arguments: Argument) -> Any:
    return [
        b.call(_SINGLE[b.op], *(a[i] if isinstance(a, tuple) else a for a in arguments), like=like)
        for i, like in enumerate(b.outputs)
    ]


@expander(aten._foreach_norm.Scalar, validators=[_is_on_device])
def foreach_norm(b: Builder, tensors: tuple[Tensor, ...], order: Argument, dtype: Argument) -> Any:
    return [
        b.call(aten.linalg_vector_norm.default, tensor, order, dtype=dtype, like=like)
        for tensor, like in zip(tensors, b.outputs, strict=True)
    ]
