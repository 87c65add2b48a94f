"""`opwright gen` and `opwright check`."""

import gc
import sys
from pathlib import Path

from absl import flags

from opwright.codegen.diagnostics import Report
from opwright.codegen.emit.files import generate
from opwright.codegen.loader import load_backend
from opwright.codegen.output import write_files
from opwright.codegen.values import device_problem
from opwright.codegen.versions import parse_version

DEFAULT_SHARDS = 8
_MAX_SHARDS = 256


def gen(argv: list[str]) -> int:
    """opwright gen FILE... --out DIR: writes the C++ for a backend's files."""
    return _run(argv, str(gen.__doc__), writes=True)


def check(argv: list[str]) -> int:
    """opwright check FILE...: reports every mistake in a backend's files, and writes nothing."""
    return _run(argv, str(check.__doc__), writes=False)


def _define_flags(writes: bool) -> flags.FlagValues:
    values = flags.FlagValues()
    if writes:
        flags.DEFINE_string("out", None, "The folder to write into.", values)
        flags.DEFINE_integer(
            "shards", DEFAULT_SHARDS, "How many sources to write.", 1, _MAX_SHARDS, values
        )
    flags.DEFINE_string("device", None, "The device's name. Default: from 'backend'.", values)
    flags.DEFINE_list("op_hosts", None, "The op_host names that the build provides.", values)
    flags.DEFINE_string(
        "torch_version", None, "For version marks, such as 2.13. Default: the installed.", values
    )
    flags.DEFINE_boolean("quiet", False, "Prints errors only, and no notes.", values)
    flags.DEFINE_boolean("help", False, "Shows this help.", values, short_name="h")
    return values


def _usage_problem(options: flags.FlagValues, paths: list[str], writes: bool) -> str | None:
    if not paths:
        return "name at least one backend file"
    if writes and not options.out:
        return "say where to write with --out DIR"
    if options.device is not None and (problem := device_problem(options.device)):
        return f"--device: {problem}"
    if options.torch_version is not None and parse_version(options.torch_version) is None:
        return "--torch_version: write it like 2.13"
    return None


def _run(argv: list[str], usage: str, writes: bool) -> int:
    options = _define_flags(writes)
    try:
        paths = options(["opwright", *argv])[1:]
        if options.help:
            print(f"{usage}\n\n{options.module_help(__name__).partition(':')[2].strip(chr(10))}")
            return 0
        if problem := _usage_problem(options, paths, writes):
            raise flags.Error(problem)
    except flags.Error as error:
        print(f"error: {error}\nusage: {usage}", file=sys.stderr)
        return 2

    # Nearly all that a run builds lives to its end, and collections would walk it again and again.
    gc.disable()
    try:
        return _load_and_write(paths, options, writes)
    finally:
        gc.enable()


def _load_and_write(paths: list[str], options: flags.FlagValues, writes: bool) -> int:
    report = Report()
    backend = load_backend(
        paths,
        report,
        device=options.device,
        op_hosts=options.op_hosts,
        torch_version=parse_version(options.torch_version or ""),
    )
    if backend is None:
        print(*report.errors, sep="\n", file=sys.stderr)
        return 1
    files = generate(backend, options.shards if writes else 1, report)
    if writes:
        try:
            write_files(Path(options.out), backend.device, files)
        except OSError as error:
            print(f"{error.filename or options.out}: error: {error.strerror}", file=sys.stderr)
            return 1
    for note in [] if options.quiet else report.notes:
        print(f"note: {note}", file=sys.stderr)
    return 0
