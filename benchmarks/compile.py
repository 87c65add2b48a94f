"""torch.compile on opw against Inductor on the CPU. docs/benchmarks.md gives the method."""

import argparse
import ctypes
import functools
import multiprocessing
import os
import random
import re
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch
import torch._dynamo
import torch._inductor.config
from torch.fx.experimental.proxy_tensor import make_fx

import torch_opw  # noqa: F401
from benchmarks.compile_graphs import GRAPHS, MODELS, WITH_WEIGHTS, build
from benchmarks.machine import describe_machine
from benchmarks.timing import Work, mean_ratio, race

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def _work(name: str, seed: int, backend: str) -> Work:
    compile = functools.partial(torch.compile, backend=backend, dynamic=False)
    return build(name, seed, "cpu" if backend == "inductor" else "opw", compile)


def _seconds(work: Work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _first_calls(names: Sequence[str], seed: int, backend: str) -> list[float]:
    with tempfile.TemporaryDirectory() as empty:
        # Inductor keeps its precompiled headers under the temporary folder, whatever its cache is.
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.environ["TMPDIR"] = tempfile.tempdir = empty
        return [_seconds(_work(name, seed, backend)) for name in names]


def _in_new_process(names: Sequence[str], seed: int, backend: str) -> list[float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_first_calls, names, seed, backend).result()


def startup(names: Sequence[str], options: argparse.Namespace) -> None:
    """Each process compiles a run of graphs, starting with an empty cache."""
    graphs = [name for name in names if name not in MODELS]
    random.Random(options.seed).shuffle(graphs)
    for run in filter(None, (graphs[i :: options.processes] for i in range(options.processes))):
        sides = (
            _in_new_process(run, options.seed, backend)
            for backend in ("opw", "inductor", "aot_eager")
        )
        for name, ours, peer, floor in zip(run, *sides, strict=True):
            kind = "first call" if name == run[0] else "later graph"
            print(
                f"{name:24} {kind:12} {ours:6.2f} s against {peer:6.2f}: "
                f"{peer / ours:5.1f}x sooner (aot_eager: {floor:.2f})"
            )
    for name in (name for name in names if name in MODELS):
        (ours,), (floor,) = (_in_new_process([name], options.seed, b) for b in ("opw", "aot_eager"))
        print(f"{name:24} first call   {ours:6.2f} s, {ours / floor:.2f}x aot_eager's {floor:.2f}")


def _checked_sides(name: str, seed: int) -> list[Work]:
    """Ours, eager on the CPU, and Inductor: as it is, and frozen if there are weights."""
    sides = [_work(name, seed, "opw"), build(name, seed, "cpu", lambda function: function)]
    expected = sides[1]()
    torch.testing.assert_close(sides[0](), expected, check_device=False, rtol=1e-3, atol=1e-3)
    for freezing in (False, True) if name in WITH_WEIGHTS else (False,):
        with torch._inductor.config.patch(freezing=freezing):
            compile = functools.partial(
                torch.compile, dynamic=False, options={"freezing": freezing}
            )
            sides.append(build(name, seed, "cpu", compile))
            torch.testing.assert_close(sides[-1](), expected, rtol=1e-3, atol=1e-3)
    return sides


def steady(names: Sequence[str], options: argparse.Namespace) -> None:
    torch._dynamo.config.recompile_limit = 64
    sides = {name: _checked_sides(name, options.seed) for name in names}
    for pages in ("stock", "warm"):
        if pages == "warm":
            libc = ctypes.CDLL(None)
            libc.mallopt(_M_TRIM_THRESHOLD, -1)
            libc.mallopt(_M_MMAP_MAX, 0)
        ratios = []
        for name in names:
            ours, eager, *peers = race(sides[name], options.rounds, round_seconds=0.02)
            ratios.append(min(peers) / ours)
            print(
                f"{name:24} {pages:5} {ours * 1e3:8.3f} ms against {min(peers) * 1e3:8.3f}: "
                f"{ratios[-1]:5.2f}x Inductor, {eager / ours:5.2f}x eager"
            )
        print(f"{pages} pages: {mean_ratio(ratios)} by geometric mean, {min(ratios):.2f}x at worst")


def overhead(names: Sequence[str], options: argparse.Namespace) -> None:
    def side(backend: str, device: str) -> Work:
        compiled = torch.compile(lambda a, b: (a * b + 1).relu(), backend=backend)
        return functools.partial(compiled, *torch.ones(2, 8, device=device).clone().unbind())

    ours, peer = race([side("opw", "opw"), side("inductor", "cpu")], 20 * options.rounds)
    print(f"a call on 8 elements: {ours * 1e6:.1f} us against {peer * 1e6:.1f}")


def scaling(names: Sequence[str], options: argparse.Namespace) -> None:
    """Our part alone, on random ops, so that hardly any kernel repeats."""
    from opwright.compiler.importer import import_graph
    from opwright.device import registered_backend

    backend, rng = registered_backend(), random.Random(options.seed)
    assert backend is not None
    unary: list[Callable[[torch.Tensor], torch.Tensor]] = [
        torch.tanh,
        torch.relu,
        torch.neg,
        torch.t,
        functools.partial(torch.softmax, dim=1),
    ]

    def program(count: int, x: torch.Tensor) -> list[torch.Tensor]:
        values = [x]
        for _ in range(count):
            binary = rng.choice([torch.add, torch.mul, torch.sub, None, None])
            last, recent = values[-1], rng.choice(values[-8:])
            values.append(binary(last, recent) if binary else rng.choice(unary)(last))
        return values[-1:]

    for count in (10, 625, 1250, 2500, 5000):
        trace = make_fx(functools.partial(program, count), tracing_mode="fake")
        module, start = trace(torch.ones(32, 32, device="opw")), time.perf_counter()
        backend.compiler.compile_graph(import_graph(module, "opw"))
        seconds = time.perf_counter() - start
        print(f"{count:5} nodes: {seconds:6.2f} s, {seconds / count * 1e3:.2f} ms a node")


def main() -> None:
    parts = {part.__name__: part for part in (startup, steady, overhead, scaling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="draws the shapes")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--only", type=re.compile, default="", help="a pattern for graphs' names")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--processes", type=int, default=3, help="how many first calls to time")
    options = parser.parse_args()
    names = [name for name in (*GRAPHS, *MODELS) if options.only.search(name)]
    if not names:
        parser.error("--only matches no graph")
    # Inductor includes Python.h, which Bazel's Python keeps in a folder of another name.
    os.environ.setdefault("CPLUS_INCLUDE_PATH", str(Path(sys.base_prefix, "headers")))
    print(f"{describe_machine()}, seed {options.seed}", flush=True)
    for part in options.parts:
        parts[part](names, options)


if __name__ == "__main__":
    main()
