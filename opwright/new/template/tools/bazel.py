#!/usr/bin/env python3
"""Runs the Bazel that Opwright has locked, from the copy of Opwright that WORKSPACE names."""

import ast
import os
import subprocess
import sys
import tempfile
from pathlib import Path

WORKSPACE = Path(__file__).resolve().parents[1] / "WORKSPACE"


def declaration() -> dict[str | None, str]:
    try:
        tree = ast.parse(WORKSPACE.read_bytes(), WORKSPACE)
    except (OSError, SyntaxError) as error:
        sys.exit(f"error: {error}")
    for node in ast.walk(tree):
        pairs = ((each.arg, each.value) for each in getattr(node, "keywords", []))
        found = {key: str(value.value) for key, value in pairs if isinstance(value, ast.Constant)}
        if found.get("name") == "opwright" and ("path" in found or "commit" in found):
            return found
    sys.exit(f"error: {WORKSPACE} must give @opwright a literal path, or a remote and a commit.")


def checkout(remote: str, commit: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "opwright", "commits")
    if not (cache / commit).exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            # Made aside and then renamed, so that it is whole or absent.
            clone = Path(scratch, commit)
            git = ["git", "-C", str(clone)]
            if (
                subprocess.call(["git", "clone", "--quiet", "--no-checkout", "--", remote, clone])
                or subprocess.call([*git, "fetch", "--quiet", "--", "origin", commit])
                or subprocess.call([*git, "checkout", "--quiet", "FETCH_HEAD"])
            ):
                sys.exit(f"error: could not get commit {commit} of Opwright; see {WORKSPACE}.")
            if not (cache / commit).exists():
                clone.rename(cache / commit)
    return cache / commit


def main() -> None:
    found = declaration()
    if "path" in found:
        opwright = WORKSPACE.parent / found["path"]
    else:
        opwright = checkout(found["remote"], found["commit"])
    wrapper = opwright / "tools" / "bazel"
    if not wrapper.is_file():
        sys.exit(f"error: there is no Opwright in {opwright}; mend its path in {WORKSPACE}.")
    os.execv(sys.executable, [sys.executable, str(wrapper), *sys.argv[1:]])


if __name__ == "__main__":
    main()
