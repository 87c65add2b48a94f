"""Packs the built device with its checks, for a machine that has torch but no Bazel or network."""

import argparse
import importlib.util
import os
import tarfile
from pathlib import Path

# What OpInfo needs and a machine with torch rarely has.
_CARRIED_PACKAGE = "expecttest"


def _is_portable(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    return None if "__pycache__" in member.name or "_solib" in member.name else member


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", help="the .tar.gz to write")
    archive = Path(os.environ["BUILD_WORKING_DIRECTORY"], parser.parse_args().archive)
    package = importlib.util.find_spec(_CARRIED_PACKAGE)
    if package is None or package.origin is None:
        parser.error(f"this Python lacks {_CARRIED_PACKAGE}")

    # `bazel run` starts in the workspace's part of the runfiles.
    with tarfile.open(archive, "w:gz", dereference=True) as tar:
        tar.add(".", "bundle", filter=_is_portable)
        tar.add("tools/bundle/check", "bundle/check")
        tar.add(Path(package.origin).parent, f"bundle/{_CARRIED_PACKAGE}", filter=_is_portable)
    print(f"{archive}: {archive.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
