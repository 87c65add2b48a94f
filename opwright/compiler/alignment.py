"""Finds one loop nest for two, so that both reach each element of a tensor at the same step.

This is all that fusion knows of views: a transpose reorders the loops, and a reshape splits them.
"""

from dataclasses import dataclass
from typing import NamedTuple

from opwright.compiler.sizes import Shape, Size, divide, size_of, typical


@dataclass(frozen=True)
class Space:
    """A loop nest. No loop has the constant extent 1."""

    shape: Shape
    reduced: tuple[int, ...] | None
    """The loops along a row, where there are reductions."""


class _Part(NamedTuple):
    """A joint loop steps through one of a space's own loops, `step` places at a time."""

    loop: int
    step: Size


Embedding = tuple[_Part | None, ...]
"""A part for each joint loop, or None where the space runs once for all of that loop."""


class _Pair(NamedTuple):
    extent: Size
    first: _Part | None
    second: _Part | None


def restride(strides: Shape, embedding: Embedding | None) -> Shape:
    """Strides along a space's own loops, as strides along the joint ones."""
    if embedding is None:
        return strides
    return tuple(size_of(strides[part.loop] * part.step) if part else 0 for part in embedding)


def align(
    first: Space, first_strides: Shape, second: Space, second_strides: Shape
) -> tuple[Space, Embedding | None, Embedding | None] | None:
    """The joint space and how each lies in it (None: as it is), if there is one."""
    if first.shape == second.shape and first_strides == second_strides:
        if first.reduced is None or second.reduced in (None, first.reduced):
            return (second if first.reduced is None else first), None, None
        return None
    if first.reduced is None and second.reduced is not None:
        swapped = align(second, second_strides, first, first_strides)
        return swapped and (swapped[0], swapped[2], swapped[1])

    moving = _match(first, _moving(first_strides), second, _moving(second_strides))
    resting = _match_resting(first, _resting(first_strides), second, _resting(second_strides))
    if moving is None or resting is None:
        return None
    # The first keeps its order, since a position in a row depends on it.
    pairs = sorted(moving + resting, key=lambda pair: _place(pair.first))
    if any(
        _stride(first_strides, pair.first) != _stride(second_strides, pair.second) for pair in pairs
    ):
        return None
    into_first = tuple(pair.first for pair in pairs)
    into_second = tuple(pair.second for pair in pairs)
    reduced = _reduced(first, into_first)
    if second.reduced is not None:
        places = [_place(into_second[loop]) for loop in reduced or ()]
        if _reduced(second, into_second) != reduced or places != sorted(places):
            return None
    return Space(tuple(pair.extent for pair in pairs), reduced), into_first, into_second


def _moving(strides: Shape) -> list[int]:
    """The loops that move through the tensor, the fastest last."""
    loops = [loop for loop, stride in enumerate(strides) if stride != 0]
    return sorted(loops, key=lambda loop: -typical(strides[loop]))


def _resting(strides: Shape) -> list[int]:
    return [loop for loop, stride in enumerate(strides) if stride == 0]


def _match_resting(
    first: Space, first_loops: list[int], second: Space, second_loops: list[int]
) -> list[_Pair] | None:
    if not second_loops and second.reduced is None and tuple(first_loops) == first.reduced:
        # The second runs once for each of the first's rows.
        return [_Pair(first.shape[loop], _Part(loop, 1), None) for loop in first_loops]
    return _match(first, first_loops, second, second_loops)


def _match(
    first: Space, first_loops: list[int], second: Space, second_loops: list[int]
) -> list[_Pair] | None:
    """Pairs the loops off from the last, splitting one where it spans several of the other's."""
    firsts = [(first.shape[loop], _Part(loop, 1)) for loop in first_loops]
    seconds = [(second.shape[loop], _Part(loop, 1)) for loop in second_loops]
    pairs = []
    while firsts and seconds:
        (extent, part), (other_extent, other_part) = firsts.pop(), seconds.pop()
        if extent == other_extent:
            pass
        elif (rest := divide(other_extent, extent)) is not None:
            seconds.append((rest, _Part(other_part.loop, size_of(other_part.step * extent))))
        elif (rest := divide(extent, other_extent)) is not None:
            extent = other_extent
            firsts.append((rest, _Part(part.loop, size_of(part.step * extent))))
        else:
            return None
        pairs.append(_Pair(extent, part, other_part))
    return None if firsts or seconds else pairs


def _stride(strides: Shape, part: _Part | None) -> Size:
    return restride(strides, (part,))[0]


def _place(part: _Part | None) -> tuple[int, int]:
    assert part is not None
    return part.loop, -typical(part.step)


def _reduced(space: Space, embedding: Embedding) -> tuple[int, ...] | None:
    if space.reduced is None:
        return None
    return tuple(i for i, part in enumerate(embedding) if part and part.loop in space.reduced)
