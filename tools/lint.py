"""Checks the sources with ruff, mypy, buildifier and clang-format."""

import argparse
import os
import re
import subprocess
import sys
from fnmatch import fnmatch
from pathlib import Path

from tools.fetch import cache

PYTHON = ("*.py", "*.pyi", "bazel")
STARLARK = ("*.bzl", "*.BUILD", "BUILD.bazel", "WORKSPACE")
CPP = ("*.c", "*.cc", "*.cpp", "*.cu", "*.h")

# Bazel 7's native C++, Python and shell rules are used on purpose: they need no download.
NATIVE_RULES = (
    *("cc-binary", "cc-common", "cc-import", "cc-info", "cc-library", "cc-test", "cc-toolchain"),
    *("py", "sh-binary", "sh-test"),
)
WARNINGS = "-warnings=" + ",".join(f"-native-{rule}" for rule in NATIVE_RULES)

# Packages that are imported under another name than their folder's.
MOVED_PACKAGES = {
    "targets": "opwright/targets",
    "tools/codegen": "opwright/codegen",
    "tools/fetch": "fetch",
}


def source_files(paths: list[Path]) -> list[str]:
    """The files under `paths` that git doesn't ignore, committed or not."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--"]
    listing = subprocess.check_output([*command, *paths], text=True)
    return [file for file in listing.split("\0") if os.path.isfile(file)]


def matching(files: list[str], patterns: tuple[str, ...]) -> list[str]:
    return [file for file in files if any(fnmatch(Path(file).name, glob) for glob in patterns)]


def run(command: list[str | Path], files: list[str]) -> bool:
    return not files or subprocess.call([*command, *files]) == 0


def run_mypy(files: list[str]) -> bool:
    if not files:
        return True
    with cache.scratch("mypy") as overlay:
        for folder, package in MOVED_PACKAGES.items():
            (overlay / package).parent.mkdir(exist_ok=True)
            (overlay / package).symlink_to(Path(folder).absolute())
        # Without the runfiles' copy of this workspace, which would count as an installed package.
        packages = [path for path in sys.path if path.endswith("site-packages")]
        mypy = subprocess.run(
            [
                *(sys.executable, "-m", "mypy", f"--cache-dir={cache.root() / 'mypy'}"),
                *(
                    re.sub("^(?:tools/)?(codegen|targets)/", rf"{overlay}/opwright/\1/", file)
                    for file in files
                ),
            ],
            env=os.environ | {"MYPYPATH": str(overlay), "PYTHONPATH": os.pathsep.join(packages)},
            stdout=subprocess.PIPE,
            text=True,
            check=False,
        )
    report = mypy.stdout
    for folder, package in MOVED_PACKAGES.items():
        report = report.replace(str(overlay / package), folder)
    print(report, end="", flush=True)
    return mypy.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(prog="lint", description=__doc__)
    parser.add_argument("--fix", action="store_true", help="format, and fix what can be fixed")
    parser.add_argument("paths", nargs="*", type=Path, help="files or folders (default: all)")
    args = parser.parse_args()
    paths = [os.environ["BUILD_WORKING_DIRECTORY"] / path for path in args.paths]
    for path in paths:
        if not path.exists():
            parser.error(f"{path} does not exist")

    programs = Path("../opwright_linters/bin").resolve()
    buildifier, clang_format = programs / "buildifier", programs / "clang-format-22"
    [ruff] = Path("../opwright_python_linters").resolve().glob("site-packages/ruff-*/scripts/ruff")
    os.chdir(os.environ["BUILD_WORKSPACE_DIRECTORY"])
    files = source_files(paths)
    python, starlark, cpp = (matching(files, patterns) for patterns in (PYTHON, STARLARK, CPP))

    if args.fix:
        run([ruff, "check", "--no-cache", "--quiet", "--fix-only"], python)
        run([ruff, "format", "--no-cache", "--quiet"], python)
        run([buildifier, "-lint=fix", WARNINGS], starlark)
        run([clang_format, "-i"], cpp)
    passed = {
        "ruff check": run([ruff, "check", "--no-cache", "--quiet"], python),
        "ruff format": run([ruff, "format", "--no-cache", "--quiet", "--diff"], python),
        "mypy": run_mypy([file for file in python if "tests" not in Path(file).parts]),
        "buildifier": run([buildifier, "-mode=check", "-lint=warn", WARNINGS], starlark),
        "clang-format": run([clang_format, "--dry-run", "--Werror"], cpp),
    }
    if failed := [name for name, ok in passed.items() if not ok]:
        sys.exit(f"lint failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
