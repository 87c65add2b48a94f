"""Wheels, downloaded by the user's pip so that its index, proxy and certificate settings apply."""

import os
import re
import subprocess
import sys
import time
import zipfile
from pathlib import Path

from . import cache, lockfile
from .lockfile import FetchError, Pin

PYTHON_VERSION = "3.11"

_DATA_FOLDER = re.compile(r"^[^/]+\.data/(purelib/|platlib/)")


def install(pins: list[Pin], site_packages: Path) -> None:
    """Unpacks wheels. Unlike `pip install`, this writes no path of the machine into them."""
    with cache.scratch(lockfile.fingerprint(pins)) as folder:
        if missing := cache.missing(pins):
            _download([_requirement(pin) for pin in missing], missing, folder)
    # gcc's `#pragma once` compares modification times, so give every file the same one.
    now = time.time()
    for pin in pins:
        with zipfile.ZipFile(cache.archive(pin)) as wheel:
            for member in wheel.infolist():
                member.filename = _DATA_FOLDER.sub("", member.filename) or "./"
                path = Path(wheel.extract(member, site_packages))
                os.utime(path, (now, now))
                if member.external_attr >> 16 & 0o100:
                    path.chmod(0o755)


def choose_build(project: str, locks: list[Path]) -> Path:
    """Of locks for builds of one release, the first that is cached, or else the one pip prefers."""
    builds = {
        pin: lock
        for lock in locks
        for pin in lockfile.read(lock)
        if pin.file.startswith(f"{project}-")
    }
    pins = list(builds)
    with cache.scratch(lockfile.fingerprint(pins)) as folder:
        if cache.missing(pins) == pins:
            release = pins[0].file.split("-")[1].partition("+")[0]
            # Given hashes, pip would prefer any file in an index to one in a folder.
            _download([f"{project}=={release}"], pins, folder)
    for pin, lock in builds.items():
        if cache.archive(pin).exists():
            return lock
    raise FetchError(
        f"pip prefers a build of {project} that is not locked. The locked builds are "
        + " and ".join(pin.file for pin in pins)
    )


def _requirement(pin: Pin) -> str:
    project, version = pin.file.split("-")[:2]
    return f"{project}==={version} --hash=sha256:{pin.sha256}"


def _download(requirements: list[str], candidates: list[Pin], folder: Path) -> None:
    """Caches the files, all among `candidates`, that pip finds for the requirements."""
    listing = folder / "requirements.txt"
    listing.write_text("\n".join(requirements))
    platforms = {tag for pin in candidates for tag in Path(pin.file).stem.split("-")[-1].split(".")}
    pip = subprocess.run(
        [
            *(sys.executable, "-m", "pip", "download", "--quiet", "--no-cache-dir", "--no-deps"),
            *("--only-binary=:all:", f"--python-version={PYTHON_VERSION}"),
            *(f"--platform={tag}" for tag in sorted(platforms)),
            *(f"--requirement={listing}", f"--dest={folder}"),
        ],
        check=False,
        capture_output=True,
        text=True,
    )
    if pip.returncode:
        raise FetchError(f"pip could not download the locked wheels:\n{pip.stderr.strip()}")
    for pin in candidates:
        if (folder / pin.file).exists():
            cache.store(pin, folder / pin.file)
