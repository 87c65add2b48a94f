"""Eager ops on opw against stock PyTorch on the CPU. docs/benchmarks.md gives the method."""

import argparse
import ctypes
import operator
import random
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

import torch_opw
from benchmarks.eager_grid import SIZES, Cell, cells
from benchmarks.machine import describe_machine
from benchmarks.timing import Work, mean_ratio, race

# Below this a cell is timed again, for longer: identical code can measure 0.85x once.
_WEAK = 1.0
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


@dataclass(frozen=True)
class Result:
    cell: Cell
    ours: float
    peer: float
    floor: float | None

    @property
    def speedup(self) -> float:
        return self.peer / self.ours

    def __str__(self) -> str:
        floor = f"  {self.ours / self.floor:.2f}x the floor" if self.floor else ""
        times = f"{self.ours * 1e6:10.2f} us against {self.peer * 1e6:10.2f}"
        return f"{self.speedup:6.2f}x  {self.cell!s:50} {times}{floor}"


def _tensors(values: Any) -> list[torch.Tensor]:
    values = values if isinstance(values, list | tuple) else [values]
    return [value for value in values if isinstance(value, torch.Tensor)]


def _floor(cell: Cell, operands: list[Any], result: Any) -> list[Work]:
    """Copies that move as many bytes as the op must. The fastest of them is the floor."""
    is_dense = cell.layout in {"same", "channels_last"}
    if cell.size != SIZES[-1] or not is_dense or not cell.op.is_memory_bound:
        return []
    moved = sum(tensor.nbytes for tensor in _tensors(operands) + _tensors(result))
    source, target = (torch.ones(moved // 8) for _ in range(2))
    ours = source.to("opw"), target.to("opw")
    return [lambda: target.copy_(source), lambda: ours[1].copy_(ours[0])]


def _check(cell: Cell, ours: Any, peer: Any) -> None:
    for actual, expected in zip(_tensors(ours), _tensors(peer), strict=True):
        # The CPU's own long bfloat16 sums are out by more than the default tolerance.
        tolerance = 0.05 if expected.dtype == torch.bfloat16 else 2e-3
        if not torch.allclose(actual.cpu(), expected, tolerance, tolerance, equal_nan=True):
            raise SystemExit(f"{cell}: the result differs from the CPU's")


def measure(cell: Cell, rounds: int) -> Result:
    peer_operands = cell.operands("cpu")
    ours, peer = cell.bind(cell.operands("opw")), cell.bind(peer_operands)
    with torch_opw.no_fallback():
        _check(cell, ours(), expected := peer())
    sides = [ours, peer, *_floor(cell, peer_operands, expected)]
    del expected
    seconds = race(sides, rounds)
    if seconds[1] / seconds[0] < _WEAK:
        seconds = race(sides, 5 * rounds)
    return Result(cell, seconds[0], seconds[1], min(seconds[2:], default=None))


def _print_means(title: str, results: list[Result], key: Callable[[Cell], object]) -> None:
    groups = defaultdict(list)
    for result in results:
        groups[key(result.cell)].append(result.speedup)
    print(f"{title}: " + ", ".join(f"{name} {mean_ratio(group)}" for name, group in groups.items()))


def report(results: list[Result], shown: int) -> None:
    print(f"\nThe worst of {len(results)} cells:")
    print(*sorted(results, key=lambda result: result.speedup)[:shown], sep="\n")
    floors = {result: result.ours / result.floor for result in results if result.floor}
    if floors:
        print("\nLarge contiguous cells, furthest from the floor first:")
        print(*sorted(floors, key=floors.__getitem__, reverse=True)[:shown], sep="\n")
    print(f"\nGeometric mean: {mean_ratio(result.speedup for result in results)}")
    for key in ("family", "form", "size", "layout", "dtype"):
        _print_means(f"by {key}", results, operator.attrgetter(key))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--seed", type=int, default=0, help="draws the ops, the shapes and the integer type"
    )
    parser.add_argument("--only", type=re.compile, default="", help="a pattern for cells' names")
    parser.add_argument(
        "--every-op", action="store_true", help="rather than one of each family a cell"
    )
    parser.add_argument("--sample", type=int, help="time only this many cells")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--show", type=int, default=12, help="how many of the worst cells to print")
    parser.add_argument(
        "--warm-pages", action="store_true", help="keep the peer's freed memory mapped"
    )
    options = parser.parse_args()

    if options.warm_pages:
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)
        libc.mallopt(_M_MMAP_MAX, 0)
    chosen = [
        cell
        for cell in cells(options.seed, every_op=options.every_op)
        if options.only.search(str(cell))
    ]
    if not chosen:
        parser.error("--only matches no cell")
    if options.sample:
        chosen = random.Random(options.seed).sample(chosen, min(options.sample, len(chosen)))
    print(f"{describe_machine()}, seed {options.seed}", flush=True)
    report([measure(cell, options.rounds) for cell in chosen], options.show)


if __name__ == "__main__":
    main()
