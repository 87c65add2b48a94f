"""The per-user cache. An entry appears by an atomic rename, so it is whole or absent."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .lockfile import FetchError, Pin


def root() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "opwright"


def archive(pin: Pin) -> Path:
    """Where a locked file lies once it is downloaded and checked."""
    return root() / "archives" / pin.sha256 / Path(pin.file).name


def missing(pins: list[Pin]) -> list[Pin]:
    return [pin for pin in pins if not archive(pin).exists()]


def store(pin: Pin, download: Path) -> None:
    """Moves a download into the cache if it has the locked hash."""
    with download.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    if digest.hexdigest() != pin.sha256:
        raise FetchError(
            f"{pin.file} has sha256 {digest.hexdigest()}, but the lock says {pin.sha256}. "
            "The download is damaged, or the mirror serves another file."
        )
    archive(pin).parent.mkdir(parents=True, exist_ok=True)
    download.replace(archive(pin))


@contextmanager
def scratch(name: str) -> Iterator[Path]:
    """An empty folder that one process holds at a time. Clears what a killed run left in it."""
    folder = root() / "scratch" / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def installed(name: str, install: Callable[[Path], None]) -> Path:
    """The cache's folder of this name, which `install` fills the first time."""
    folder = root() / name
    if not folder.exists():
        with scratch(name) as staging:
            if not folder.exists():  # Another process may have finished while this one waited.
                install(staging)
                staging.rename(folder)
    return folder
