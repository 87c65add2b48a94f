"""The command that the repository rules in third_party/ call."""

import argparse
import sys
from pathlib import Path

from . import conda, lockfile, wheels


def main() -> None:
    parser = argparse.ArgumentParser(prog="fetch", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, install in (("conda", conda.install), ("wheels", wheels.install)):
        command = commands.add_parser(name, help="unpack a lock's packages into a folder")
        command.add_argument("lock", type=Path)
        command.add_argument("folder", type=Path)
        command.set_defaults(install=install)
    args = parser.parse_args()

    try:
        args.install(lockfile.read(args.lock), args.folder)
    except lockfile.FetchError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
