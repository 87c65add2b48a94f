"""Whole models in eager float32, on opw against the CPU: speed, native share and peak memory."""

import argparse
import gc
import multiprocessing
import random
import re
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import torch

import torch_opw  # noqa: F401
from benchmarks import pretrained
from benchmarks.machine import describe_machine
from benchmarks.timing import Work, race
from opwright.device.backend import registered_backend

_DEVICES = ("opw", "cpu")
_TASKS = ("inference", "training")


@dataclass(frozen=True)
class Case:
    model: str
    task: str
    seed: int

    @property
    def batch_shape(self) -> tuple[int, int]:
        rng = random.Random(self.seed)
        return rng.randint(2, 3), rng.randint(60, 130)

    def work(self, device: str) -> Work:
        model = pretrained.load(self.model, device).train(self.task == "training")
        batch = pretrained.random_batch(self.model, device, self.seed, *self.batch_shape)
        optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)

        @torch.no_grad()
        def infer() -> float:
            return float(model(**batch).loss)

        def train() -> float:
            loss = model(**batch).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            return float(loss.detach())

        return train if model.training else infer


def _native_share(work: Work) -> float:
    """The part of the time inside operators that is not spent in fallbacks."""
    backend = registered_backend()
    assert backend is not None
    backend.reset_fallbacks()
    with torch.autograd.profiler.profile() as profile:
        work()
    events = [event for event in profile.function_events if event.name.startswith("aten::")]
    op_seconds = 1e-6 * sum(float(event.self_cpu_time_total) for event in events)
    return 1 - sum(seconds for _, seconds in backend.native.fallback_totals().values()) / op_seconds


def _status_bytes(field: str) -> int:
    status = Path("/proc/self/status").read_text(encoding="utf-8")
    return 1024 * int(re.findall(rf"^{field}:\s*(\d+) kB", status, re.MULTILINE)[0])


def _measure_peak(case: Case, device: str) -> int:
    """The most that the loaded model and three steps add to the process's resident memory."""
    pretrained.import_model_code(case.model)
    before = _status_bytes("VmRSS")
    work = case.work(device)
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5", encoding="utf-8")  # Resets the peak.
    for _ in range(3):
        work()
    return _status_bytes("VmHWM") - before


def _peak_bytes(case: Case, device: str) -> int:
    """In a new process, which no earlier case has left memory in."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_measure_peak, case, device).result()


def _report(case: Case, rounds: int, measures_memory: bool) -> str:
    sides = [case.work(device) for device in _DEVICES]
    torch.manual_seed(case.seed)
    torch.testing.assert_close(sides[0](), sides[1](), rtol=1e-4, atol=0)
    ours, peer = race(sides, rounds)
    line = (
        f"{case.model:11} {case.task:10} {ours * 1e3:5.0f} ms against {peer * 1e3:5.0f}: "
        f"{peer / ours:.2f}x as fast, {_native_share(sides[0]):.1%} native"
    )
    if measures_memory:
        ours, peer = (_peak_bytes(case, device) / 2**20 for device in _DEVICES)
        line += f", {ours:4.0f} MiB against {peer:4.0f}: {ours / peer:.2f}x the memory"
    return line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="draws the batch's size and length")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--models", nargs="+", choices=pretrained.NAMES, default=list(pretrained.NAMES)
    )
    parser.add_argument("--tasks", nargs="+", choices=_TASKS, default=_TASKS)
    parser.add_argument("--memory", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    cases = [Case(model, task, options.seed) for model in options.models for task in options.tasks]
    size, tokens = cases[0].batch_shape
    print(f"{describe_machine()}, seed {options.seed}: batches of {size}, {tokens} tokens")
    for case in cases:
        print(_report(case, options.rounds, options.memory), flush=True)


if __name__ == "__main__":
    main()
