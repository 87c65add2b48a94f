"""Sizes: an int, or an expression over the symbols of a graph with dynamic shapes.

Expressions are kept expanded, so `==` is a test that two sizes are always equal. No test here adds
a guard.
"""

import functools
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import sympy
import torch

Size: TypeAlias = int | sympy.Expr
Shape: TypeAlias = tuple[Size, ...]

_TYPICAL_SIZE = 1024


def size_of(size: "int | torch.SymInt | sympy.Expr") -> Size:
    if isinstance(size, int):
        return size
    return _expand(size.node.expr if isinstance(size, torch.SymInt) else size)


def product(sizes: Iterable[Size]) -> Size:
    result: Size = 1
    for size in sizes:
        result *= size
    return size_of(result)


def divide(size: Size, divisor: Size) -> Size | None:
    """The quotient, if it is always whole."""
    if isinstance(size, int) and isinstance(divisor, int):
        return size // divisor if divisor != 0 and size % divisor == 0 else None
    return _divide(size, divisor)


def typical(size: Size) -> int:
    """A stand-in, for choices on which only speed depends."""
    return size if isinstance(size, int) else _typical(size)


def dense_strides(shape: Sequence[Size], order: Iterable[int] | None = None) -> Shape:
    """`order` lists the axes from the fastest. Without it, the strides are contiguous."""
    strides: list[Size] = [1] * len(shape)
    stride: Size = 1
    for axis in reversed(range(len(shape))) if order is None else order:
        strides[axis] = stride
        if shape[axis] != 0:
            stride = size_of(stride * shape[axis])
    return tuple(strides)


@functools.lru_cache(maxsize=1 << 14)
def _expand(expression: sympy.Expr) -> Size:
    expanded = sympy.expand(expression)
    return int(expanded) if expanded.is_Integer else expanded


@functools.lru_cache(maxsize=1 << 12)
def _divide(size: Size, divisor: Size) -> Size | None:
    quotient = sympy.sympify(size) / divisor
    if isinstance(size, sympy.Add):
        quotient = sympy.cancel(quotient)
    return size_of(quotient) if quotient.is_integer else None


@functools.lru_cache(maxsize=1 << 12)
def _typical(size: sympy.Expr) -> int:
    return int(size.xreplace(dict.fromkeys(size.free_symbols, sympy.Integer(_TYPICAL_SIZE))))
