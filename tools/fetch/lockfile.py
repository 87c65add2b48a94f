"""The lock format: one `sha256  file` per line, as sha256sum writes it."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

LOCKS = Path(__file__).parents[2] / "third_party" / "locks"

_LINE = re.compile(r"([0-9a-f]{64})  ((?:[\w-]+/)?\w[\w.+!-]*)")


class FetchError(Exception):
    """A failure whose message tells the user all they need."""


@dataclass(frozen=True)
class Pin:
    """One locked file. A conda package's name starts with its subdir, as in `noarch/`."""

    sha256: str
    file: str


def read(path: Path) -> list[Pin]:
    pins = []
    for number, line in enumerate(path.read_text().splitlines(), start=1):
        match = _LINE.fullmatch(line)
        if not match:
            raise FetchError(f"{path}:{number}: expected a sha256, two spaces and a file name")
        pins.append(Pin(*match.groups()))
    return pins


def write(path: Path, pins: Iterable[Pin]) -> None:
    ordered = sorted(pins, key=lambda pin: pin.file.lower())
    path.write_text("".join(f"{pin.sha256}  {pin.file}\n" for pin in ordered))


def fingerprint(pins: Iterable[Pin]) -> str:
    """A short name for exactly this set of files."""
    return hashlib.sha256("".join(pin.sha256 for pin in pins).encode()).hexdigest()[:16]
