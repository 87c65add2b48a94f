"""The op families of the eager benchmark. Each cell draws one op from its family."""

import enum
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F

Function = Callable[..., Any]
_aten = torch.ops.aten


class Takes(enum.Enum):
    """What an op is called with. `y` is laid out as the cell says, and `x` is dense."""

    Y = enum.auto()
    X_Y = enum.auto()
    X_X_Y = enum.auto()
    MASK_X_Y = enum.auto()
    """The mask is what is broadcast."""
    Y_AXES = enum.auto()
    Y_AXIS = enum.auto()
    Y_ROW_WEIGHTS = enum.auto()


@dataclass(frozen=True)
class Op:
    name: str
    takes: Takes
    functional: Function
    inplace: Function | None = None
    """Only where repeating it neither overflows nor makes denormals."""
    out: Function | None = None
    is_positive: bool = False
    """Whether its domain is."""
    is_memory_bound: bool = False


def _ops(
    takes: Takes, names: str, *, steady: str = "", positive: str = "", is_memory_bound: bool = False
) -> list[Op]:
    """Ops that torch has under these names, with `out=`. `steady` ones are timed in place too."""
    return [
        Op(
            name,
            takes,
            getattr(torch, name),
            getattr(torch.Tensor, name + "_") if name in steady.split() else None,
            getattr(torch, name),
            name in positive.split(),
            is_memory_bound,
        )
        for name in names.split()
    ]


def _streaming(takes: Takes, names: str) -> list[Op]:
    return _ops(takes, names, steady=names, is_memory_bound=True)


def _other_type(x: torch.Tensor) -> torch.dtype:
    return torch.bfloat16 if x.dtype == torch.float32 else torch.float32


FAMILIES = {
    "arithmetic": [*_streaming(Takes.X_Y, "add sub mul"), *_ops(Takes.X_Y, "div", steady="div")],
    "comparison": _ops(Takes.X_Y, "eq gt le", is_memory_bound=True),
    "ternary": _streaming(Takes.X_X_Y, "addcmul") + _ops(Takes.X_X_Y, "lerp", is_memory_bound=True),
    "choice": [
        *_ops(Takes.MASK_X_Y, "where", is_memory_bound=True),
        *_streaming(Takes.X_Y, "clamp_min"),
        *_ops(Takes.X_Y, "maximum", is_memory_bound=True),
        Op(
            "masked_fill",
            Takes.MASK_X_Y,
            lambda mask, x, _: x.masked_fill(mask, 1),
            lambda mask, x, _: x.masked_fill_(mask, 1),
        ),
    ],
    "unary": [
        *_streaming(Takes.Y, "neg abs floor"),
        Op("relu", Takes.Y, torch.relu, torch.relu_, is_memory_bound=True),
    ],
    "math": _ops(
        Takes.Y, "exp log sqrt tanh erf sin", steady="sqrt tanh erf sin", positive="log sqrt"
    ),
    "activation": [
        *_ops(Takes.Y, "sigmoid", steady="sigmoid"),
        Op("gelu", Takes.Y, F.gelu, out=F.gelu),
        Op("silu", Takes.Y, F.silu, out=_aten.silu.out),
        Op("gelu_backward", Takes.X_Y, _aten.gelu_backward.default),
    ],
    "copy": [
        Op("cast", Takes.Y, lambda y: y.to(_other_type(y)), is_memory_bound=True),
        Op("copy_", Takes.X_Y, lambda x, y: torch.empty_like(x).copy_(y), torch.Tensor.copy_),
        Op(
            "cat",
            Takes.Y,
            lambda y: torch.cat([y, y], -1),
            out=lambda y, out: torch.cat([y, y], -1, out=out),
        ),
    ],
    "reduction": _ops(Takes.Y_AXES, "sum mean amax", is_memory_bound=True),
    "spread": [
        *_ops(Takes.Y_AXES, "var"),
        Op(
            "vector_norm",
            Takes.Y_AXES,
            lambda y, axes: torch.linalg.vector_norm(y, 2, axes),
            out=lambda y, axes, out: torch.linalg.vector_norm(y, 2, axes, out=out),
        ),
    ],
    "position": _ops(Takes.Y_AXIS, "argmax max"),
    "softmax": _ops(Takes.Y_AXIS, "softmax log_softmax"),
    "normalization": [
        Op("layer_norm", Takes.Y_ROW_WEIGHTS, lambda y, w: F.layer_norm(y, w.shape, w, w)),
        Op("rms_norm", Takes.Y_ROW_WEIGHTS, lambda y, w: F.rms_norm(y, w.shape, w)),
    ],
}
