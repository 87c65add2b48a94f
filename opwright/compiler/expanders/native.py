"""Ops that are one definition: those of the backend file, and their other spellings."""

from typing import Any

import torch
from torch._ops import OpOverload

from opwright.compiler.builder import Builder
from opwright.compiler.expansion import expander
from opwright.compiler.tracing import DeclinedError, check_fits
from opwright.compiler.values import Argument

aten = torch.ops.aten

# Each has the arguments of a native op, but for a number in place of a tensor, or no `dim`.
_SPELLINGS = {
    aten.add.Scalar: aten.add.Tensor,
    aten.bitwise_and.Scalar: aten.bitwise_and.Tensor,
    aten.bitwise_or.Scalar: aten.bitwise_or.Tensor,
    aten.bitwise_xor.Scalar: aten.bitwise_xor.Tensor,
    aten.div.Scalar: aten.div.Tensor,
    aten.div.Scalar_mode: aten.div.Tensor_mode,
    aten.fmod.Scalar: aten.fmod.Tensor,
    aten.mean.default: aten.mean.dim,
    aten.mul.Scalar: aten.mul.Tensor,
    aten.remainder.Scalar: aten.remainder.Tensor,
    aten.sub.Scalar: aten.sub.Tensor,
    aten.sum.default: aten.sum.dim_IntList,
}


@expander(*_SPELLINGS)
def expand_native(b: Builder, *arguments: Argument) -> Any:
    definition = b.target.definition_of(b.op) or b.target.definition_of(_spelling(b.op))
    if definition is None:
        raise DeclinedError("it has no definition")
    named = dict(zip((each.name for each in b.op._schema.arguments), arguments, strict=True))
    attributes = {name: named.pop(name) for name in definition.attribute_names if name in named}
    results = b.apply(definition, *named.values(), **attributes)
    results = results if isinstance(results, tuple) else (results,)
    # Only the layout is the op's to choose: a dtype that differs is for the checks to refuse.
    return [
        b.arrange(result, like) if result.dtype == like.dtype else result
        for result, like in zip(results, b.outputs, strict=False)
    ]


def _spelling(op: OpOverload) -> OpOverload:
    return _SPELLINGS.get(op, op)


@expander(aten.clamp.default, aten.clamp_min.default, aten.clamp_max.default)
def clamp(b: Builder, x: Argument, *bounds: Argument) -> Any:
    """A kernel would wrap a bound that its integer type cannot hold, and PyTorch does not."""
    dtype = b.outputs[0].dtype
    for bound in () if dtype.is_floating_point else bounds:
        if dtype != torch.int64 and not isinstance(bound, int | None):
            raise DeclinedError(f"a bound may not fit {dtype}")
        check_fits(bound, dtype)
    return expand_native(b, x, *bounds)


@expander(aten.rsub.Scalar, aten.rsub.Tensor)
def rsub(b: Builder, x: Argument, y: Argument, alpha: Argument) -> Any:
    return b.as_outputs(b.apply("Sub", y, x, alpha))


@expander(aten.isnan.default)
def isnan(b: Builder, x: Argument) -> Any:
    return b.as_outputs(b.apply("Ne", x, x))
