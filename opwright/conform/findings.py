"""Decides which results fail the run, and words them."""

from dataclasses import dataclass

from opwright.conform.known_failures import KnownFailure
from opwright.conform.options import Options
from opwright.conform.results import Result


@dataclass(frozen=True)
class Finding:
    """A failure, known or not, or a known failure that now passes."""

    kind: str
    text: str
    fails_run: bool


def judge(result: Result, known: list[KnownFailure], options: Options) -> Finding | None:
    entry = next((entry for entry in known if entry.covers(result)), None)
    repeat = f"repeat: {options.repeat_command(result)}"
    if entry is not None and result.status is entry.status:
        return Finding("known", f"{entry.reason}\n{repeat}", fails_run=False)
    if result.status.is_failure:
        lines = [result.detail, repeat]
        if entry is not None:
            lines.insert(1, f"{entry.location} expects it to be {entry.status.value}")
        return Finding(result.status.value, "\n".join(lines), fails_run=True)
    # One sample that passes says nothing about the others.
    if entry is not None and result.status.is_match and options.sample is None:
        text = f"passes now; take it out of {entry.location}\n{repeat}"
        return Finding("stale", text, fails_run=True)
    return None
