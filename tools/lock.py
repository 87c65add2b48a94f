"""Resolves third_party/requirements.toml into third_party/locks/."""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from urllib.parse import unquote, urlsplit

import rattler

from tools.fetch import conda, lockfile
from tools.fetch.lockfile import Pin

# The oldest glibc that torch's wheels run on.
GLIBC_MINOR = 28


def solve_conda(specs: list[str]) -> list[Pin]:
    system = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in (("__glibc", f"2.{GLIBC_MINOR}"), ("__linux", "4.18"), ("__unix", "0"))
    ]
    records = asyncio.run(
        rattler.solve(
            [conda.channel_url()], specs, platforms=["linux-64", "noarch"], virtual_packages=system
        )
    )
    return [
        Pin(record.sha256.hex(), f"{record.subdir}/{record.file_name}")
        for record in records
        if record.sha256
    ]


def resolve_wheels(arguments: list[str], versions: list[Pin]) -> list[Pin]:
    """What `pip install ARGUMENTS` would take, keeping to the releases in `versions`."""
    platforms = [f"manylinux_2_{minor}_x86_64" for minor in range(GLIBC_MINOR, 4, -1)]
    with tempfile.TemporaryDirectory() as folder:
        constraints = Path(folder, "constraints.txt")
        releases = (pin.file.split("-")[:2] for pin in versions)
        constraints.write_text("".join(f"{name}=={version}\n" for name, version in releases))
        report = subprocess.check_output(
            [
                *(sys.executable, "-m", "pip", "install", "--dry-run", "-qq", "--report=-"),
                *("--ignore-installed", "--only-binary=:all:", f"--target={folder}"),
                *(f"--platform={tag}" for tag in [*platforms, "manylinux2014_x86_64"]),
                *(f"--constraint={constraints}", *arguments),
            ]
        )
    downloads = (item["download_info"] for item in json.loads(report)["install"])
    return [
        Pin(
            info["archive_info"]["hashes"]["sha256"], unquote(Path(urlsplit(info["url"]).path).name)
        )
        for info in downloads
    ]


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    third_party = Path(os.environ["BUILD_WORKSPACE_DIRECTORY"], "third_party")
    wanted = tomllib.loads((third_party / "requirements.toml").read_text())

    locks = {name: solve_conda(specs) for name, specs in wanted["conda"].items()}
    versions = resolve_wheels([spec for specs in wanted["wheels"].values() for spec in specs], [])
    for name, specs in wanted["wheels"].items():
        locks[name] = resolve_wheels(specs, versions)
    for name, specs in wanted["sources"].items():
        locks[name] = resolve_wheels(["--no-deps", *specs], [])

    for name, pins in locks.items():
        lockfile.write(third_party / "locks" / f"{name}.lock", pins)


if __name__ == "__main__":
    main()
