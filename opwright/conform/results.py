"""What is checked, and what came of it. Nothing here needs torch."""

import enum
from collections.abc import Iterable
from dataclasses import dataclass


class UsageError(Exception):
    """A mistake in the options, the known-failures file or the device's setup."""


class Check(enum.Enum):
    FORWARD = "forward"
    NONCONTIGUOUS = "noncontiguous"
    OFFSET = "offset"
    OUT = "out"
    INPLACE = "inplace"
    GRAD = "grad"
    ERRORS = "errors"


class Status(enum.Enum):
    """In rising order of precedence: an entry has the highest status among its checks."""

    SKIPPED = "skipped"
    NATIVE = "native"
    MATCHED = "matched"  # On a device that doesn't tell us when it falls back.
    FALLBACK = "fallback"
    WRONG = "wrong"
    CRASHED = "crashed"

    @property
    def is_match(self) -> bool:
        return self in (Status.NATIVE, Status.MATCHED, Status.FALLBACK)

    @property
    def is_failure(self) -> bool:
        return self in (Status.WRONG, Status.CRASHED)


@dataclass(frozen=True)
class Case:
    """An OpInfo entry in one dtype. Error inputs bring their own, so their case has none."""

    op: str
    dtype: str | None

    @property
    def group(self) -> str:
        return self.dtype or "errors"

    def __str__(self) -> str:
        return f"{self.op} {self.group}"


@dataclass(frozen=True)
class Result:
    case: Case
    check: Check
    status: Status
    detail: str = ""  # Why it failed or was skipped.
    sample: int | None = None  # The one that failed.
    fallbacks: frozenset[str] = frozenset()
    backward_fallbacks: frozenset[str] = frozenset()
    is_deterministic: bool = True
    seconds: float = 0.0

    def __str__(self) -> str:
        return " ".join(filter(None, (self.case.op, self.case.dtype, self.check.value)))


@dataclass(frozen=True)
class Verdict:
    """All the checks of one case."""

    case: Case
    results: tuple[Result, ...]

    @property
    def status(self) -> Status:
        return max((result.status for result in self.results), key=list(Status).index)

    @property
    def is_deterministic(self) -> bool:
        return all(result.is_deterministic for result in self.results)

    @property
    def fallbacks(self) -> list[str]:
        return _union(result.fallbacks for result in self.results)

    @property
    def backward_fallbacks(self) -> list[str]:
        return _union(result.backward_fallbacks for result in self.results)


def _union(sets: Iterable[frozenset[str]]) -> list[str]:
    return sorted({name for names in sets for name in names})
