"""Max pooling without indices, as the maximum of shifted views."""

import dataclasses
import functools
import itertools
import math
from typing import Any

import torch

from opwright.compiler.builder import Builder
from opwright.compiler.expansion import expander
from opwright.compiler.sizes import dense_strides, size_of
from opwright.compiler.values import Tensor, is_constant

aten = torch.ops.aten

Pair = tuple[int, ...]

# Each element of the window is an operand.
_LARGEST_WINDOW = 9


def _is_simple(b: Builder) -> str | None:
    window = b.attributes["kernel_size"]
    if b.is_used[1] or b.attributes["ceil_mode"] or not b.inputs[0].dtype.is_floating_point:
        return "it needs indices, partial windows or integers"
    is_small = (
        is_constant(tuple(b.attributes.values())) and window[0] * window[-1] <= _LARGEST_WINDOW
    )
    return None if is_small else "its window is large"


@expander(aten.max_pool2d_with_indices.default, validators=[_is_simple])
def max_pool(
    b: Builder, x: Tensor, window: Pair, step: Pair, padding: Pair, dilation: Pair, ceil: bool
) -> Any:
    window, step, padding, dilation = (
        (p[0], p[-1]) for p in (window, step or window, padding, dilation)
    )
    if any(padding):
        image = (size_of(size + 2 * pad) for size, pad in zip(x.shape[-2:], padding, strict=True))
        shape = (*x.shape[:-2], *image)
        like = dataclasses.replace(
            x.type, shape=shape, strides=dense_strides(shape, b.outputs[0].order)
        )
        pads = (padding[1], padding[1], padding[0], padding[0])
        x = b.call(aten.constant_pad_nd.default, x, pads, -math.inf, like=like)
    *outer, down, across = x.type.strides
    strides = (*outer, size_of(down * step[0]), size_of(across * step[1]))
    shifted = (
        b.view(
            x, b.outputs[0].shape, strides, row * dilation[0] * down + column * dilation[1] * across
        )
        for row, column in itertools.product(*map(range, window))
    )
    return b.as_outputs(functools.reduce(functools.partial(b.apply, "Maximum"), shifted), None)
