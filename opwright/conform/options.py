"""The command line of `opwright conform`, and the command that repeats one result."""

import argparse
import os
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from opwright.conform.results import Check, Result

_DEFAULT_DTYPES = "float32,bfloat16,float16,int64,bool"
_DEFAULT_TIMEOUT = 60
CHECK_NAMES = [check.value for check in Check]


@dataclass(frozen=True)
class Options:
    device: str
    imports: list[str]
    ops: list[str]
    dtypes: list[str]
    checks: list[Check]
    sample: int | None
    thorough: bool
    allow_exact: bool
    shard: tuple[int, int]
    no_fallback: bool
    known_failures: Path | None
    jobs: int
    timeout: int
    junit: Path | None
    verbose: bool
    repeat_with: str

    def repeat_command(self, result: Result) -> str:
        words = [word for module in self.imports for word in ("--import", module)]
        words += ["--device", self.device, "--ops", result.case.op]
        if result.case.dtype is not None:
            words += ["--dtypes", result.case.dtype]
        words += ["--checks", result.check.value]
        if result.sample is not None:
            words += ["--sample", str(result.sample)]
        if self.thorough:
            words.append("--thorough")
        if self.allow_exact:
            words.append("--allow-exact")
        if self.no_fallback:
            words.append("--no-fallback")
        if self.timeout != _DEFAULT_TIMEOUT:
            words += ["--timeout", str(self.timeout)]
        return f"{self.repeat_with} {shlex.join(words)}"


def _names(text: str) -> list[str]:
    return list(dict.fromkeys(name.strip() for name in text.split(",")))


def _checks(text: str) -> list[Check]:
    for name in _names(text):
        if name not in CHECK_NAMES:
            raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(CHECK_NAMES)}")
    return [Check(name) for name in _names(text)]


def _at_least(minimum: int) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if int(text) < minimum:
            raise argparse.ArgumentTypeError(f"must be at least {minimum}")
        return int(text)

    return integer


def _shard(text: str) -> tuple[int, int]:
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal() and int(index) < int(count)):
        raise argparse.ArgumentTypeError("write INDEX/COUNT, from 0/COUNT up, such as 0/4")
    return int(index), int(count)


def parse(argv: list[str]) -> Options:
    parser = argparse.ArgumentParser(
        prog="opwright conform",
        description="Runs PyTorch's OpInfo database on a device, and compares with the CPU.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--device", required=True, metavar="NAME", help="the device, with or without an index")
    add(
        "--import",
        dest="imports",
        action="append",
        default=[],
        metavar="MODULE",
        help="a module that registers the device (default: those that torch autoloads)",
    )

    add = parser.add_argument_group("what to run (lists are comma-separated)").add_argument
    add("--ops", type=_names, default="*", help="OpInfo's names or globs, such as 'mul,div.*'")
    add("--dtypes", type=_names, default=_DEFAULT_DTYPES, help="default: %(default)s")
    add("--checks", type=_checks, default=",".join(CHECK_NAMES), help="default: %(default)s")
    add("--sample", type=_at_least(0), metavar="N", help="only this sample of each check")
    add("--thorough", action="store_true", help="use OpInfo's larger sets of reference inputs")
    add(
        "--shard",
        type=_shard,
        default=f"{os.getenv('TEST_SHARD_INDEX', '0')}/{os.getenv('TEST_TOTAL_SHARDS', '1')}",
        metavar="INDEX/COUNT",
        help="one share of the ops (default: Bazel's test shard)",
    )

    add = parser.add_argument_group("how to run").add_argument
    add("--no-fallback", action="store_true", help="an op that falls back to the CPU fails")
    add("--allow-exact", action="store_true", help="a value may be nearer float64's than the CPU's")
    add("--known-failures", type=Path, metavar="FILE", help="failures to expect, with reasons")
    add(
        "--jobs",
        type=_at_least(1),
        default=len(os.sched_getaffinity(0)),
        metavar="N",
        help="worker processes (default: one per core)",
    )
    add(
        "--timeout",
        type=_at_least(1),
        default=_DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help="a sample that takes longer has hung (default: %(default)s)",
    )

    add = parser.add_argument_group("reports").add_argument
    add(
        "--junit",
        type=Path,
        default=os.getenv("XML_OUTPUT_FILE"),
        metavar="FILE",
        help="write JUnit XML (default: where a Bazel test should)",
    )
    add("--verbose", action="store_true", help="list every entry, and what it fell back on")
    add(
        "--repeat-with",
        default=parser.prog,
        metavar="COMMAND",
        help="how each failure's command starts (default: %(default)s)",
    )
    return Options(**vars(parser.parse_args(argv)))
