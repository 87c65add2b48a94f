"""The entry point of pytest_test: maps Bazel's test protocol onto pytest."""

import os
import sys
from pathlib import Path

import pytest


class Sharding:
    """A pytest plugin that keeps every n-th test."""

    def __init__(self, index: int, count: int) -> None:
        self.index = index
        self.count = count
        self.collected = 0

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        self.collected = len(items)
        items[:] = items[self.index :: self.count]


def restart_with_sanitizers(libraries: list[str]) -> None:
    """Python isn't instrumented, so the runtimes must be preloaded."""
    # AddressSanitizer intercepts C++ exceptions only if libstdc++ is loaded when it starts.
    preload = [*(str(Path(library).absolute()) for library in libraries), "libstdc++.so.6"]
    os.environ["LD_PRELOAD"] = " ".join(preload)
    os.environ.setdefault("ASAN_OPTIONS", "detect_leaks=0")  # CPython doesn't free all at exit.
    # A report ends the process, so pytest would never show what it had captured.
    os.execv(sys.executable, [sys.executable, *sys.argv, "--capture=sys"])


def main() -> int:
    if libraries := os.environ.pop("SANITIZER_LIBRARIES", None):
        restart_with_sanitizers(libraries.split())

    args = ["--import-mode=importlib", "--rootdir=.", "-p", "no:cacheprovider", *sys.argv[1:]]
    if report := os.environ.get("XML_OUTPUT_FILE"):
        args.append(f"--junitxml={report}")
    if scratch := os.environ.get("TEST_TMPDIR"):
        args.append(f"--basetemp={scratch}/pytest")
    if expression := os.environ.get("TESTBRIDGE_TEST_ONLY"):
        args += ["-k", expression]
    if status_file := os.environ.get("TEST_SHARD_STATUS_FILE"):
        Path(status_file).touch()

    sharding = Sharding(
        int(os.environ.get("TEST_SHARD_INDEX", "0")), int(os.environ.get("TEST_TOTAL_SHARDS", "1"))
    )
    status = pytest.main(args, plugins=[sharding])
    if status == pytest.ExitCode.NO_TESTS_COLLECTED and sharding.collected:
        return pytest.ExitCode.OK  # The other shards have them.
    return status


if __name__ == "__main__":
    sys.exit(main())
