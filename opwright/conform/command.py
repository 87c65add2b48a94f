"""`opwright conform`."""

import os
import sys
from pathlib import Path

from opwright.conform.options import parse
from opwright.conform.results import UsageError


def main(argv: list[str]) -> int:
    options = parse(argv)
    if status_file := os.getenv("TEST_SHARD_STATUS_FILE"):
        Path(status_file).touch()  # Tells Bazel that we honour its sharding.
    # Only the workers load the device.
    os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"
    try:
        # Takes seconds, which --help and a mistyped option should not wait for.
        from opwright.conform.run import run
    except ModuleNotFoundError as error:
        print(f"error: OpInfo needs the package {error.name}; install it", file=sys.stderr)
        return 2
    try:
        return run(options)
    except UsageError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
