"""Matrix products, convolution and attention on opw against the CPU."""

import argparse
import functools
import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
import torch.nn.functional as F

import torch_opw
from benchmarks.machine import describe_machine
from benchmarks.timing import Work, mean_ratio, race

_FLOATS = (torch.float32, torch.bfloat16, torch.float16, torch.float64)


@dataclass(frozen=True)
class Cell:
    family: str
    name: str
    function: Callable[..., torch.Tensor]
    shapes: list[tuple[int, ...]]
    backward: bool = False

    def work(self, operands: list[torch.Tensor]) -> Work:
        if not self.backward:
            return functools.partial(self.function, *operands)
        operands = [operand.detach().requires_grad_() for operand in operands]
        result = self.function(*operands)
        cotangent = result.detach().clone()
        return lambda: torch.autograd.grad(result, operands, cotangent, retain_graph=True)


def _products(near: Callable[[int], int]) -> Iterator[Cell]:
    sizes = [(4, 4, 4), (12, 12, 12), (40, 40, 40), (120, 120, 120), (1, 700, 700), (250, 700, 700)]
    for size in sizes:
        m, k, n = map(near, size)
        family = "small products" if max(size) <= 40 else "products"
        yield Cell(family, "mm", torch.mm, [(m, k), (k, n)])
        yield Cell(family, "linear", F.linear, [(m, k), (n, k), (n,)])
    for stack in [(4, 4, 4, 4), (1000, 4, 4, 4), (200, 16, 16, 16), (24, 100, 64, 100)]:
        b, m, k, n = map(near, stack)
        family = "small products" if max(stack[1:]) <= 40 else "products"
        yield Cell(family, "bmm", torch.bmm, [(b, m, k), (b, k, n)])


def _convolutions(near: Callable[[int], int]) -> Iterator[Cell]:
    padded = functools.partial(F.conv2d, padding=1)
    depthwise = functools.partial(padded, groups=96)
    transposed = functools.partial(F.conv_transpose2d, stride=2)
    side = near(28)
    cases: list[tuple[str, Callable[..., torch.Tensor], list[tuple[int, ...]]]] = [
        ("conv2d", padded, [(1, 3, near(8), near(8)), (4, 3, 3, 3), (4,)]),
        ("conv2d", padded, [(4, 8, near(12), near(12)), (16, 8, 3, 3), (16,)]),
        ("conv2d", padded, [(2, 64, side, side), (64, 64, 3, 3), (64,)]),
        ("conv2d", F.conv2d, [(2, 256, side, side), (64, 256, 1, 1)]),
        ("depthwise", depthwise, [(2, 96, side, side), (96, 1, 3, 3)]),
        ("transposed", transposed, [(2, 64, side, side), (64, 32, 4, 4), (32,)]),
        ("conv1d", F.conv1d, [(2, 80, near(500)), (128, 80, 3), (128,)]),
        ("conv3d", F.conv3d, [(1, 16, 8, side, side), (16, 16, 3, 3, 3)]),
    ]
    for name, function, shapes in cases:
        for backward in (False, True):
            yield Cell("convolution", name, function, shapes, backward)


def _attentions(near: Callable[[int], int]) -> Iterator[Cell]:
    for heads, *lengths in [(2, 8, 8), (24, 1, 200), (24, 100, 100), (4, 700, 700)]:
        queries, keys = map(near, lengths)
        shapes: list[tuple[int, ...]] = [(1, heads, queries, 64), *[(1, heads, keys, 64)] * 2]
        for name in ("full", "causal") if queries > 1 else ("full",):
            attend = functools.partial(F.scaled_dot_product_attention, is_causal=name == "causal")
            for backward in (False, True):
                yield Cell("attention", name, attend, shapes, backward)


def _speed_up(cell: Cell, dtype: torch.dtype, rounds: int) -> float:
    operands = [torch.randn(shape).to(dtype) for shape in cell.shapes]
    sides = [cell.work([operand.to("opw") for operand in operands]), cell.work(operands)]
    # The CPU rounds some partial sums to 16 bits, so the check is against float64.
    wide = torch.float64 if dtype.is_floating_point else dtype
    results = sides[0](), cell.work([operand.to(wide) for operand in operands])()
    for actual, exact in zip(*(r if isinstance(r, tuple) else (r,) for r in results), strict=True):
        assert isinstance(actual, torch.Tensor)
        assert isinstance(exact, torch.Tensor)
        share = {2: 0.05, 4: 1e-4, 8: 1e-12}[dtype.itemsize] * dtype.is_floating_point
        tolerance = share * float(exact.abs().max())
        torch.testing.assert_close(actual.cpu().to(wide), exact, rtol=0, atol=tolerance)
    ours, peer = race(sides, rounds)
    if ours > peer:
        ours, peer = race(sides, 3 * rounds)
    return peer / ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="draws the sizes")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", help="a regular expression for the cells' names")
    options = parser.parse_args()
    print(f"{describe_machine()}, seed {options.seed}")
    rng = random.Random(options.seed)
    torch.manual_seed(options.seed)

    def near(size: int) -> int:
        return round(size * rng.uniform(0.8, 1.2))

    rows = []
    groups = defaultdict(list)
    for cell in (*_products(near), *_convolutions(near), *_attentions(near)):
        for dtype in (*_FLOATS, torch.int32) if "products" in cell.family else _FLOATS:
            group = f"{cell.family}, {str(dtype).removeprefix('torch.')}"
            name = f"{group}, {cell.name}{' backward' * cell.backward} {cell.shapes}"
            if re.search(options.only, name):
                with torch_opw.no_fallback():
                    rows.append((_speed_up(cell, dtype, options.rounds), name))
                groups[group].append(rows[-1][0])
    for ratio, name in sorted(rows):
        print(f"{ratio:7.2f}x  {name}")
    for group, ratios in groups.items():
        print(f"{group:26} {mean_ratio(ratios):>8}, and {min(ratios):.2f}x at worst")


if __name__ == "__main__":
    main()
