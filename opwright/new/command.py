"""`opwright new`."""

import argparse
import os
import shlex
import sys
from pathlib import Path

from opwright.new.names import name_problem
from opwright.new.origin import repository_rule
from opwright.new.workspace import files_for, write_workspace


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="opwright new", description="Writes a workspace with a new backend that works at once."
    )
    parser.add_argument("name", metavar="NAME", help='the device, as in torch.device("NAME")')
    parser.add_argument("--out", type=Path, metavar="DIR", help="where to write (default: NAME)")
    options = parser.parse_args(argv)
    # A backend that is installed already would make its own name look taken.
    os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"
    if problem := name_problem(options.name):
        parser.error(problem)

    folder = options.out or Path(options.name)
    try:
        left_out = write_workspace(folder, files_for(options.name, repository_rule()))
    except OSError as error:
        parser.exit(1, f"{error.filename}: error: {error.strerror}\n")
    for name in left_out:
        print(f"note: your {name} was kept, and ours left out", file=sys.stderr)
    if not str(folder.resolve()).isascii():
        print("warning: Bazel 7 may refuse a folder whose path is not ASCII", file=sys.stderr)
    print(f"Next:\n  cd {shlex.quote(str(folder))}\n  tools/bazel test //...")
    return 0
