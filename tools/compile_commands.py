"""Writes compile_commands.json at the workspace's root, for clangd and other editors' tools."""

import argparse
import functools
import itertools
import json
import os
import re
import subprocess
import sys
from pathlib import Path

_UNKNOWN_TO_CLANG = ("-fno-canonical-system-headers", "-mtls-dialect=gnu2")
_OUTPUT_OPTIONS = ("-MF", "-o")


def portable(arguments: list[str], output_base: Path, execution_root: Path) -> list[str]:
    """For running in the workspace. Bazel lays out its own folder anew for each build."""

    def anchor(match: re.Match[str]) -> str:
        return f"{match[1]}{output_base if match[2] == 'external' else execution_root}/{match[2]}/"

    compiler, *rest = (
        re.sub(r"^(|-I|--sysroot=)(external|bazel-out)/", anchor, argument)
        for before, argument in zip(["", *arguments], arguments, strict=False)
        if before not in _OUTPUT_OPTIONS
        and argument not in ("-MD", *_OUTPUT_OPTIONS, *_UNKNOWN_TO_CLANG)
    )
    return [compiler, *rest, *([] if "-xc" in rest else standard_library_flags(compiler))]


@functools.cache
def standard_library_flags(compiler: str) -> list[str]:
    """clang does not find the locked gcc's C++ headers by itself."""
    command = [compiler, "-xc++", "-E", "-v", os.devnull]
    report = subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)
    folders = re.findall(r"^ (/.*/include/c\+\+.*)$", report, re.MULTILINE)
    return [f"-isystem{os.path.normpath(folder)}" for folder in folders]


def sources_of(unit: str) -> list[str]:
    """See runtime/together.bzl."""
    if not unit.endswith(".together.cpp"):
        return [unit]
    names = re.findall('"(.*)"', Path(unit).read_text(encoding="utf-8"))
    return [str(Path(__file__).resolve().parents[1] / name) for name in names]


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="compile_commands",
        usage="%(prog)s [TARGET...] [BAZEL_OPTION...]",
        description=f"{__doc__} It covers all that the targets need, by default //...",
    )
    words = parser.parse_known_args()[1]
    targets = list(itertools.takewhile(lambda word: not word.startswith("-"), words))
    flags = words[len(targets) :]
    workspace = Path(os.environ["BUILD_WORKSPACE_DIRECTORY"])
    execution_root = next(up for up in Path.cwd().parents if up.parent.name == "execroot")
    output_base = execution_root.parents[1]

    def bazel(command: str, *arguments: str) -> bytes:
        start = ["tools/bazel", f"--output_base={output_base}", command, *flags]
        # The wrapper runs on the machine's Python, which must not see this program's packages.
        environment = os.environ | {"PYTHONPATH": "", "PYTHONSAFEPATH": ""}
        return subprocess.check_output([*start, *arguments], cwd=workspace, env=environment)

    try:
        # As in a build, a pattern leaves out manual targets.
        roots = " + ".join(
            f'("{target}" except attr(tags, manual, "{target}"))'
            if target.endswith(("...", ":all", ":*"))
            else f'"{target}"'
            for target in targets or ["//..."]
        )
        graph = json.loads(
            bazel("aquery", "--output=jsonproto", f"mnemonic(CppCompile, deps({roots}))")
        )
        if "actions" not in graph:
            sys.exit("error: those targets compile no C or C++, so nothing was written.")
        # Some headers are generated.
        labels = {target["label"] for target in graph["targets"]}
        bazel("build", "--output_groups=compilation_prerequisites_INTERNAL_", *sorted(labels))
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)

    commands: dict[str, list[str]] = {}
    for action in graph["actions"]:
        arguments = portable(action["arguments"], output_base, execution_root)
        unit = arguments[arguments.index("-c") + 1]
        for source in sources_of(unit):
            commands.setdefault(source, [source if each == unit else each for each in arguments])
    entries = [
        {"directory": str(workspace), "file": file, "arguments": arguments}
        for file, arguments in sorted(commands.items())
    ]
    (workspace / "compile_commands.json").write_text(
        json.dumps(entries, indent=1), encoding="utf-8"
    )
    print(f"compile_commands.json has {len(entries)} sources.")


if __name__ == "__main__":
    main()
