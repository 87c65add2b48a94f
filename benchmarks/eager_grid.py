"""The cells of the eager benchmark: op family x layout x dtype x size x form."""

import functools
import itertools
import math
import random
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch

from benchmarks.eager_families import FAMILIES, Op, Takes
from benchmarks.timing import Work

FORMS = ("functional", "inplace", "out")
LAYOUTS = (
    *("same", "scalar", "row", "column", "short"),
    *("transposed", "sliced", "channels_last", "mixed"),
)
SIZES = (50, 15_000, 500_000, 10_000_000)
_INTEGER_TYPES = (torch.int8, torch.int16, torch.int32, torch.int64)
# What a layout means to a reduction. The others reduce the last axis.
_AXES = {"same": (0, 1), "column": (0,), "channels_last": (2, 3)}
_LACKING_LAYOUTS = {
    Takes.Y: {"scalar", "row", "column", "mixed"},
    Takes.Y_AXES: {"scalar", "mixed"},
    Takes.Y_AXIS: {"scalar", "mixed"},
    Takes.Y_ROW_WEIGHTS: {"scalar", "mixed", "same", "column"},
}

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Cell:
    family: str
    op: Op
    layout: str
    dtype: torch.dtype
    size: int
    form: str
    seed: int

    def __str__(self) -> str:
        dtype = str(self.dtype).removeprefix("torch.")
        return f"{self.op.name} {self.form} {self.layout} {dtype} {self.size}"

    def operands(self, device: str) -> list[Any]:
        """The same values on any device."""
        rng = random.Random(f"{self.seed} {self.family} {self.layout} {self.dtype} {self.size}")
        operands = self._operands(rng, functools.partial(_values, rng, device))
        if self.layout != "channels_last":
            return operands
        return [
            each.contiguous(memory_format=torch.channels_last)
            if isinstance(each, torch.Tensor) and each.dim() == 4
            else each
            for each in operands
        ]

    def bind(self, operands: list[Any]) -> Work:
        function = getattr(self.op, self.form)
        if self.form != "out":
            return functools.partial(function, *operands)
        if self.op.name == "where":  # Its out variant takes no Python number.
            operands = [torch.as_tensor(operand) for operand in operands]
        result = self.op.functional(*operands)
        return functools.partial(
            function, *operands, out=tuple(result) if isinstance(result, tuple) else result
        )

    def _operands(self, rng: random.Random, make: Any) -> list[Any]:
        takes, shape = self.op.takes, self._shape(rng)
        if takes in _LACKING_LAYOUTS:
            y = self._laid_out(rng, make, shape, "positive" if self.op.is_positive else "normal")
            if takes is Takes.Y and self.layout == "short":
                y = y[:, 1:]
            axes = _AXES.get(self.layout, (1,))
            if takes is Takes.Y_AXIS:
                return (
                    [y.flatten(), 0]
                    if self.layout == "same"
                    else [y, axes[0] if len(axes) == 1 else 1]
                )
            extra = {Takes.Y_AXES: [axes], Takes.Y_ROW_WEIGHTS: [make(y.shape[-1:], self.dtype)]}
            return [y, *extra.get(takes, [])]

        broadcast = {"row": shape[1:], "column": (shape[0], 1)}
        broadcast["short"] = rng.choice(list(broadcast.values()))
        other_shape, x = broadcast.get(self.layout, shape), make(shape, self.dtype)
        if takes is Takes.MASK_X_Y:
            return [make(other_shape, torch.bool), x, self._laid_out(rng, make, shape, "sign")]
        # Signs, so that repeating an in-place op neither overflows nor makes denormals.
        y = self._laid_out(rng, make, other_shape, "sign")
        return [x, y] if takes is Takes.X_Y else [x, make(shape, self.dtype), y]

    def _laid_out(self, rng: random.Random, make: Any, shape: Shape, kind: str) -> Any:
        if self.layout == "scalar":
            return -1.0 if self.dtype.is_floating_point else -1
        if self.layout == "transposed":
            return make(shape[::-1], self.dtype, kind).T
        if self.layout == "sliced":
            step = rng.choice([1, 2, 3])
            return make((shape[0], shape[1] * step + 5), self.dtype, kind)[:, 2:-3:step]
        if self.layout == "mixed":
            narrower = torch.float16 if self.dtype == torch.float32 else torch.uint8
            return make(shape, torch.bool if self.dtype == torch.int8 else narrower, "one")
        return make(shape, self.dtype, kind)

    def _shape(self, rng: random.Random) -> Shape:
        count = self.size * rng.uniform(0.85, 1.15)
        if self.layout == "channels_last":
            channels = rng.randint(3, max(3, round(count**0.3)))
            side = round(math.sqrt(count / 2 / channels))
            return 2, channels, side, side
        columns = round(math.sqrt(count) * rng.uniform(0.7, 1.4))
        if self.layout == "short":
            columns = rng.randint(3, 7)
        return round(count / columns), columns


@functools.cache
def _noise() -> torch.Tensor:
    return torch.randn(4 * SIZES[-1], generator=torch.Generator().manual_seed(0))


def _values(
    rng: random.Random, device: str, shape: Shape, dtype: torch.dtype, kind: str = "normal"
) -> torch.Tensor:
    count = math.prod(shape)
    noise = _noise().narrow(0, rng.randrange(len(_noise()) - count), count).view(shape)
    if kind == "one":
        noise = torch.ones_like(noise)
    elif dtype == torch.bool:
        noise = noise > 0
    elif kind == "sign":
        noise = torch.ones(()).copysign(noise)
    else:
        noise = (noise.abs() + 0.1 if kind == "positive" else noise) * (
            1 if dtype.is_floating_point else 20
        )
    return noise.to(dtype, copy=True).to(device)


def _exists(cell: Cell) -> bool:
    """Whether PyTorch has the op in that form, for those dtypes."""
    if getattr(cell.op, cell.form) is None or cell.layout in _LACKING_LAYOUTS.get(
        cell.op.takes, ()
    ):
        return False
    small = replace(cell, size=SIZES[0])
    try:
        with warnings.catch_warnings(action="error"):
            small.bind(small.operands("cpu"))()
    except (RuntimeError, TypeError, UserWarning):
        return False
    return True


def cells(seed: int, *, every_op: bool = False) -> Iterator[Cell]:
    rng = random.Random(seed)
    dtypes = (torch.float32, torch.bfloat16, rng.choice(_INTEGER_TYPES))
    for family, layout, dtype, form in itertools.product(FAMILIES, LAYOUTS, dtypes, FORMS):
        members = (Cell(family, op, layout, dtype, 0, form, seed) for op in FAMILIES[family])
        existing = list(filter(_exists, members))
        for size in SIZES if existing else ():
            for cell in existing if every_op else [rng.choice(existing)]:
                yield replace(cell, size=size)
