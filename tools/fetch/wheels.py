"""Wheels, downloaded by the user's pip so that its index, proxy and certificate settings apply."""

import os
import re
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import cache, lockfile
from .lockfile import FetchError, Pin

PYTHON_VERSION = "3.15"

_DATA_FOLDER = re.compile(r"^[^/]+\.data/(purelib/|platlib/)")


def install(pins: list[Pin], site_packages: Path) -> None:
    """Unpacks wheels. Unlike `pip install`, this writes no path of the machine into them."""
    with cache.scratch(lockfile.fingerprint(pins)) as folder:
        if missing := cache.missing(pins):
            _download(missing, folder)
    # gcc's `#pragma once` compares modification times, so give every file the same one.
    now = time.time()

    def unpack(pin: Pin) -> None:
        with zipfile.ZipFile(cache.archive(pin)) as wheel:
            for member in wheel.infolist():
                member.filename = _DATA_FOLDER.sub("", member.filename) or "./"
                path = Path(wheel.extract(member, site_packages))
                os.utime(path, (now, now))
                if member.external_attr >> 16 & 0o100:
                    path.chmod(0o755)

    # torch and CUDA's libraries are gigabytes.
    with ThreadPoolExecutor(os.process_cpu_count()) as threads:
        list(threads.map(unpack, pins))


def _requirement(pin: Pin) -> str:
    project, version = pin.file.split("-")[:2]
    return f"{project}==={version} --hash=sha256:{pin.sha256}"


def _python_version(pins: list[Pin]) -> str:
    """Ours, unless a wheel is built for just one other."""
    for pin in pins:
        if tag := re.search(r"-cp(3)(\d+)-cp\1\2-", pin.file):
            return ".".join(tag.groups())
    return PYTHON_VERSION


def _download(pins: list[Pin], folder: Path) -> None:
    listing = folder / "requirements.txt"
    listing.write_text("\n".join(map(_requirement, pins)))
    platforms = {tag for pin in pins for tag in Path(pin.file).stem.split("-")[-1].split(".")}
    pip = subprocess.run(
        [
            *(sys.executable, "-m", "pip", "download", "--quiet", "--no-cache-dir", "--no-deps"),
            *("--only-binary=:all:", f"--python-version={_python_version(pins)}"),
            *(f"--platform={tag}" for tag in sorted(platforms)),
            *(f"--requirement={listing}", f"--dest={folder}"),
        ],
        check=False,
        capture_output=True,
        text=True,
    )
    if pip.returncode:
        raise FetchError(f"pip could not download the locked wheels:\n{pip.stderr.strip()}")
    for pin in pins:
        cache.store(pin, folder / pin.file)
