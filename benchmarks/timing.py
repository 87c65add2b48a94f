"""Times alternatives against each other in one run."""

import math
import re
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

Work = Callable[[], object]


def _seconds_per_call(work: Work, calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        work()
    return (time.perf_counter() - start) / calls


def race(sides: Sequence[Work], rounds: int, round_seconds: float = 0.002) -> list[float]:
    """Each side's median seconds a call. They take turns, so that drift hits all alike."""
    calls = []
    for work in sides:
        work()
        calls.append(math.ceil(round_seconds / _seconds_per_call(work, 1)))
    samples: list[list[float]] = [[] for _ in sides]
    for _ in range(rounds):
        for work, count, seconds in zip(sides, calls, samples, strict=True):
            seconds.append(_seconds_per_call(work, count))
    return list(map(statistics.median, samples))


def mean_ratio(ratios: Iterable[float]) -> str:
    return f"{statistics.geometric_mean(ratios):.2f}x"


def cpu_name() -> str:
    text = Path("/proc/cpuinfo").read_text(encoding="utf-8")
    fields = dict(re.findall(r"^(model name|cpu family|model)\s*: (.*)$", text, re.MULTILINE))
    return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"
