"""The cells of the eager benchmark: op x layout x dtype x size x form."""

import functools
import itertools
import math
import random
from collections.abc import Callable
from dataclasses import dataclass

import torch

from benchmarks.timing import Work

Operand = torch.Tensor | float

FORMS = {"mul": ("functional", "inplace", "out"), "where": ("functional", "out")}
LAYOUTS = (
    "same",
    "scalar",
    "row",
    "column",
    "short",
    "transposed",
    "sliced",
    "channels_last",
    "mixed",
)
SIZES = (50, 15_000, 500_000, 10_000_000)
_INTEGER_TYPES = (torch.int8, torch.int16, torch.int32, torch.int64)


@dataclass(frozen=True)
class Cell:
    op: str
    layout: str
    dtype: torch.dtype
    size: int
    form: str
    seed: int

    def __str__(self) -> str:
        dtype = str(self.dtype).removeprefix("torch.")
        return f"{self.op} {self.form} {self.layout} {dtype} {self.size}"

    def operands(self, device: str) -> list[Operand]:
        """The same values on any device."""
        rng = random.Random(f"{self.seed} {self.op} {self.layout} {self.dtype} {self.size}")
        make = functools.partial(_values, torch.Generator().manual_seed(self.seed), device)
        shape, other_shape = self._shapes(rng)
        x = make(shape, self.dtype)
        other: Operand
        if self.layout == "scalar":
            other = -1.0 if self.dtype.is_floating_point else -1
        elif self.layout == "transposed":
            other = make(shape[::-1], self.dtype).T
        elif self.layout == "sliced":
            step = rng.choice([1, 2, 3])
            other = make((shape[0], shape[1] * step + 5), self.dtype)[:, 2:-3:step]
        elif self.layout == "mixed":
            narrower = torch.float16 if self.dtype == torch.float32 else torch.uint8
            other = make(shape, torch.bool if self.dtype == torch.int8 else narrower)
        else:
            other = make(other_shape, self.dtype)
        # For where, it is the condition that is broadcast.
        operands = [x, other]
        if self.op == "where":
            other = make(shape, self.dtype) if other_shape != shape else other
            operands = [make(other_shape, torch.bool), x, other]
        if self.layout == "channels_last":
            return [
                torch.as_tensor(each).contiguous(memory_format=torch.channels_last)
                for each in operands
            ]
        return operands

    def bind(self, operands: list[Operand]) -> Work:
        function: Callable[..., torch.Tensor] = getattr(torch, self.op)
        if self.form == "inplace":
            return functools.partial(getattr(operands[0], self.op + "_"), *operands[1:])
        if self.form == "out":
            if self.op == "where":  # Its out variant takes no Python number.
                operands = [torch.as_tensor(operand) for operand in operands]
            return functools.partial(function, *operands, out=function(*operands))
        return functools.partial(function, *operands)

    def _shapes(self, rng: random.Random) -> tuple[tuple[int, ...], tuple[int, ...]]:
        count = self.size * rng.uniform(0.85, 1.15)
        if self.layout == "channels_last":
            channels = rng.randint(3, max(3, round(count**0.3)))
            side = round(math.sqrt(count / 2 / channels))
            return (2, channels, side, side), (2, channels, side, side)
        columns = round(math.sqrt(count) * rng.uniform(0.7, 1.4))
        if self.layout == "short":
            columns = rng.randint(2, 7)
        rows = round(count / columns)
        other_shapes = {"row": (columns,), "column": (rows, 1)}
        other_shapes["short"] = rng.choice(list(other_shapes.values()))
        return (rows, columns), other_shapes.get(self.layout, (rows, columns))


def _values(
    generator: torch.Generator, device: str, shape: tuple[int, ...], dtype: torch.dtype
) -> torch.Tensor:
    """Random signs, so that repeating an in-place op neither overflows nor makes denormals."""
    bits = torch.empty(shape, dtype=torch.int8).random_(2, generator=generator)
    values = bits if dtype == torch.bool else bits | 1 if dtype == torch.uint8 else bits * 2 - 1
    return values.to(dtype).to(device)


def cells(seed: int) -> list[Cell]:
    dtypes = (torch.float32, torch.bfloat16, random.Random(seed).choice(_INTEGER_TYPES))
    return [
        Cell(op, layout, dtype, size, form, seed)
        for size, op, layout, dtype in itertools.product(SIZES, FORMS, LAYOUTS, dtypes)
        for form in FORMS[op]
    ]
