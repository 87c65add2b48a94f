"""Picks a subcommand and imports only that one, so that `gen` never loads torch."""

import importlib
import sys
from typing import NamedTuple


class Subcommand(NamedTuple):
    module: str
    function: str  # Takes the arguments after the subcommand's name, and returns the exit status.
    summary: str


SUBCOMMANDS = {
    "new": Subcommand("opwright.new.command", "main", "write a new backend's workspace"),
    "gen": Subcommand("opwright.codegen.command", "gen", "write the C++ for a backend's files"),
    "check": Subcommand("opwright.codegen.command", "check", "validate a backend's files"),
    "schema": Subcommand("opwright.codegen.schema", "main", "print the backend file's JSON Schema"),
    "conform": Subcommand("opwright.conform.command", "main", "run PyTorch's op tests on a device"),
    "coverage": Subcommand("opwright.coverage.command", "main", "rank a script's CPU fallbacks"),
}


def _usage() -> str:
    rows = (f"  {name:10}{subcommand.summary}" for name, subcommand in SUBCOMMANDS.items())
    return "\n".join(["usage: opwright COMMAND [--help] ...", "", *rows])


def main(argv: list[str] | None = None) -> int:
    name, *arguments = (sys.argv[1:] if argv is None else argv) or [""]
    if name in ("-h", "--help"):
        print(_usage())
        return 0
    if name not in SUBCOMMANDS:
        problem = f"unknown command {name!r}" if name else "name a command"
        print(f"error: {problem}\n{_usage()}", file=sys.stderr)
        return 2
    subcommand = SUBCOMMANDS[name]
    status: int = getattr(importlib.import_module(subcommand.module), subcommand.function)(
        arguments
    )
    return status
