"""Starts Python in the caller's directory, with this target's dependencies importable."""

import os
import sys
from pathlib import Path


def main() -> None:
    os.chdir(os.environ["BUILD_WORKING_DIRECTORY"])
    args = sys.argv[1:]
    # Python would put this folder first, where a checkout's sources would hide the built packages.
    folder = Path(args[0]).resolve().parent if args and os.path.isfile(args[0]) else Path.cwd()
    os.environ["PYTHONSAFEPATH"] = "1"
    os.environ["PYTHONPATH"] += f"{os.pathsep}{folder}"
    os.execv(sys.executable, [sys.executable, *args])


if __name__ == "__main__":
    main()
