"""The CUDA target against torch's CUDA kernels on the same card."""

import argparse
import functools
import random
import statistics
from collections.abc import Callable

import torch
import torch.nn.functional as F

import torch_opw
from benchmarks.timing import Work, mean_ratio, race

DTYPES = (torch.float32, torch.bfloat16, torch.int8)
SAME_SHAPE = ("mul", "where")

# Each cell's op and operands, from two matrices and a mask.
CELLS: dict[str, Callable[[torch.Tensor, torch.Tensor, torch.Tensor], tuple[torch.Tensor, ...]]] = {
    "mul": lambda a, b, mask: (a, b),
    "where": lambda a, b, mask: (mask, a, b),
    "mul by a row": lambda a, b, mask: (a, b[0]),
    "mul by a column": lambda a, b, mask: (a, b[:, :1].contiguous()),
    "mul, one side transposed": lambda a, b, mask: (a, b.view(b.shape[::-1]).T),
    "where, one condition a row": lambda a, b, mask: (mask[:, :1].contiguous(), a, b),
}


def _gate(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return F.gelu(a + b[0]) * b


# Functions of two float matrices. They round differently on the two sides.
LIBRARY_CELLS: dict[str, Callable[[torch.Tensor, torch.Tensor], torch.Tensor]] = {
    "gelu": lambda a, b: F.gelu(a),
    "atan2": torch.atan2,
    "sum of each row": lambda a, b: a.sum(1),
    "sum of each column": lambda a, b: a.sum(0),
    "sum": lambda a, b: a.sum(),
    "argmax of each row": lambda a, b: a.argmax(1),
    "softmax": lambda a, b: a.softmax(1),
    "layer_norm": lambda a, b: F.layer_norm(a, a.shape[1:], b[0], b[1]),
    "mm": lambda a, b: a[:2048] @ b[:2048].T,
}


def _device_seconds(device: str, work: Work, calls: int = 10) -> float:
    start, end = (torch.Event(device, enable_timing=True) for _ in range(2))
    stream = torch.get_device_module(device).current_stream()
    work()  # The timed calls are queued while this one runs.
    start.record(stream)
    for _ in range(calls):
        work()
    end.record(stream)
    end.synchronize()
    return start.elapsed_time(end) / 1e3 / calls


def _race_on_card(ours: Work, peer: Work, tolerance: float = 0) -> tuple[float, float]:
    with torch_opw.no_fallback():
        actual, expected = (torch.as_tensor(work()).cpu().float() for work in (ours, peer))
    if not (actual - expected).abs().max() <= tolerance * expected.abs().max():
        raise SystemExit("the results differ")
    rounds = [(_device_seconds("opw", ours), _device_seconds("cuda", peer)) for _ in range(7)]
    return statistics.median(pair[0] for pair in rounds), statistics.median(
        pair[1] for pair in rounds
    )


def _op_of(cell: str) -> Callable[..., torch.Tensor]:
    return torch.where if cell.startswith("where") else torch.mul


def _row(name: str, ours: float, peer: float) -> str:
    return f"{peer / ours:6.2f}x  {name:43} {ours * 1e6:8.2f} us against {peer * 1e6:8.2f}"


def _matrices(shape: tuple[int, int], dtype: torch.dtype) -> list[torch.Tensor]:
    a, b = (torch.randn(shape, device="cuda").mul(5).to(dtype) for _ in range(2))
    return [a, b, torch.rand(shape, device="cuda") < 0.5]


def time_large_cells(shape: tuple[int, int]) -> None:
    print(f"\n{shape[0]} x {shape[1]}")
    speedups = []
    for dtype in DTYPES:
        theirs = _matrices(shape, dtype)
        ours = [tensor.cpu().to("opw") for tensor in theirs]
        copy = functools.partial(torch.empty_like(theirs[0]).copy_, theirs[0])
        bandwidth = 2 * theirs[0].nbytes / min(_device_seconds("cuda", copy) for _ in range(3))
        for name, select in CELLS.items():
            op = _op_of(name)
            operands = select(*theirs)
            seconds = _race_on_card(
                functools.partial(op, *select(*ours)), functools.partial(op, *operands)
            )
            # Each input once, and the output. With one condition a row, one side is not needed.
            moved = sum(x.nbytes for x in operands) + (
                0 if "condition" in name else theirs[0].nbytes
            )
            floors = seconds[0] * bandwidth / moved
            print(_row(f"{name}, {dtype}", *seconds), f" {floors:.2f}x the floor")
            if name not in SAME_SHAPE:
                speedups.append(seconds[1] / seconds[0])
    print(f"Geometric mean, same-shape cells aside: {mean_ratio(speedups)}")


def time_library(shape: tuple[int, int]) -> None:
    print(f"\n{shape[0]} x {shape[1]}, against eager kernels")
    cells = {name: (function, function) for name, function in LIBRARY_CELLS.items()}
    cells["bias, gelu and gate, compiled"] = torch.compile(_gate, backend="opw"), _gate
    for name, (function, peer) in cells.items():
        for dtype, tolerance in {torch.float32: 1e-4, torch.bfloat16: 2e-2}.items():
            theirs = _matrices(shape, dtype)[:2]
            ours = [tensor.cpu().to("opw") for tensor in theirs]
            sides = functools.partial(function, *ours), functools.partial(peer, *theirs)
            print(_row(f"{name}, {dtype}", *_race_on_card(*sides, tolerance)))


def time_launches() -> None:
    print("\nHost time of one call on 7 x 9")
    theirs = _matrices((7, 9), torch.float32)
    ours = [tensor.cpu().to("opw") for tensor in theirs]
    for name in SAME_SHAPE:
        sides = [functools.partial(_op_of(name), *CELLS[name](*x)) for x in (ours, theirs)]
        print(_row(name, *race(sides, rounds=101, round_seconds=0.001)))


def _copy_then(op: Callable[..., torch.Tensor], pinned: list[torch.Tensor]) -> torch.Tensor:
    return op(*(tensor.to("opw", non_blocking=True) for tensor in pinned))


def time_mapped(shape: tuple[int, int]) -> None:
    print("\nReading pinned memory in place, against copying it first")
    host = [tensor.cpu() for tensor in _matrices(shape, torch.float32)]
    for name in (*SAME_SHAPE, "where, one condition a row"):
        op = _op_of(name)
        pinned = [tensor.pin_memory() for tensor in CELLS[name](*host)]

        copy_first = functools.partial(_copy_then, op, pinned)
        in_place: Callable[[], torch.Tensor] = functools.partial(
            op, *map(torch_opw.map_host, pinned)
        )
        if not torch.equal(in_place().cpu(), copy_first().cpu()):
            raise SystemExit("the results differ")
        rounds = [
            [_device_seconds("opw", work, calls=2) for work in (in_place, copy_first)]
            for _ in range(5)
        ]
        mapped, copied = map(statistics.median, zip(*rounds, strict=True))
        print(_row(name, mapped, copied))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="draws the shapes")
    seed = parser.parse_args().seed
    rng = random.Random(seed)
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, seed {seed}")
    rows, columns = 64 * rng.randint(220, 290), 64 * rng.randint(110, 145)
    time_large_cells((rows, columns))
    # No row of these starts on a 16-byte boundary for long.
    time_large_cells((rows // 2 + 1, columns + 1))
    time_launches()
    time_mapped((rows // 4, columns))
    time_library((rows // 2, columns))


if __name__ == "__main__":
    main()
