"""Progress, findings and the summary, for a person."""

import shutil
import sys
import textwrap
import time
from collections import Counter

from opwright.conform.findings import Finding
from opwright.conform.results import Result, Status, Verdict

_LOG_INTERVAL_SECONDS = 10


class Terminal:
    def __init__(self, total: int, verbose: bool) -> None:
        self._total = total
        self._verbose = verbose
        self._counts: Counter[Status] = Counter()
        self._start = self._last_progress = time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._start

    def write(self, text: str) -> None:
        if sys.stderr.isatty():
            print("\r\033[K", end="", file=sys.stderr, flush=True)
        print(text, flush=True)

    def finding(self, result: Result, finding: Finding) -> None:
        if finding.fails_run or self._verbose:
            self.write(f"{finding.kind.upper()} {result}\n{textwrap.indent(finding.text, '    ')}")

    def verdict(self, verdict: Verdict) -> None:
        self._counts[verdict.status] += 1
        if self._verbose:
            self.write(_verdict_line(verdict))
        counts = ", ".join(f"{self._counts[s]} {s.value}" for s in Status if self._counts[s])
        line = f"[{self._counts.total()}/{self._total}] {self.seconds:.0f} s: {counts}"
        if sys.stderr.isatty():
            line = f"{line}; {verdict.case}"[: shutil.get_terminal_size().columns - 1]
            print(f"\r\033[K{line}", end="", file=sys.stderr, flush=True)
        elif time.monotonic() - self._last_progress >= _LOG_INTERVAL_SECONDS:
            self._last_progress = time.monotonic()
            print(line, file=sys.stderr, flush=True)


def _verdict_line(verdict: Verdict) -> str:
    notes = [", ".join(verdict.fallbacks)]
    if verdict.backward_fallbacks:
        notes.append(f"backward falls back on {', '.join(verdict.backward_fallbacks)}")
    if not verdict.is_deterministic:
        notes.append("not deterministic")
    elif verdict.status is Status.SKIPPED:
        notes.append(verdict.results[0].detail.partition("\n")[0])
    note = "; ".join(filter(None, notes))
    return f"{verdict.status.value:9}{verdict.case}{note and f' ({note})'}"


def summary(verdicts: list[Verdict], groups: list[str]) -> str:
    """A row per dtype. Each entry is in one column, and the rate leaves out the last two."""
    can_tell = not any(r.status is Status.MATCHED for v in verdicts for r in v.results)
    matches = [Status.NATIVE, Status.FALLBACK] if can_tell else [Status.MATCHED]
    columns = [*matches, Status.WRONG, Status.CRASHED]
    rows = [["", *(status.value for status in columns), "match", "random", "skipped"]]
    for group in groups:
        members = [verdict for verdict in verdicts if verdict.case.group == group]
        # A failure is never hidden among the random entries.
        counts = Counter(v.status for v in members if v.is_deterministic or v.status.is_failure)
        rated = sum(counts[status] for status in columns)
        matched = sum(counts[status] for status in matches)
        # Rounded down, so that 100% means all.
        rate = f"{matched * 10000 // rated / 100:.2f}%" if rated else "-"
        unrated = [len(members) - counts.total(), counts[Status.SKIPPED]]
        rows.append([group, *(str(counts[s]) for s in columns), rate, *map(str, unrated)])
    lines = [f"{name:12}{''.join(f'{cell:>10}' for cell in cells)}" for name, *cells in rows]
    if partly := sum(v.status is Status.NATIVE and bool(v.backward_fallbacks) for v in verdicts):
        lines.append(f"The backward pass of {partly} of the native entries falls back.")
    return "\n".join(lines)
