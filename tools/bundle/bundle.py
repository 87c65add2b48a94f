"""Packs the built device with its checks, for a machine that has torch but no Bazel or network."""

import argparse
import importlib.util
import os
import tarfile
from pathlib import Path

# What OpInfo needs and a machine with torch rarely has.
_CARRIED_PACKAGE = "expecttest"
# The most that can be copied to the GPU machines that we use.
_MOST_MEGABYTES = 60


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
    with tarfile.open(archive, "w:gz", compresslevel=6, dereference=True) as tar:
        tar.add(".", "bundle", filter=_is_portable)
        tar.add("tools/bundle/check", "bundle/check")
        tar.add(Path(package.origin).parent, f"bundle/{_CARRIED_PACKAGE}", filter=_is_portable)
    megabytes = archive.stat().st_size / 1e6
    print(f"{archive}: {megabytes:.1f} MB")
    if megabytes > _MOST_MEGABYTES:
        parser.exit(1, f"that is over {_MOST_MEGABYTES} MB\n")


if __name__ == "__main__":
    main()
