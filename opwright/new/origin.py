"""Where this Opwright was installed from, as a rule for a WORKSPACE."""

import json
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import opwright

_LOAD_GIT = 'load("@bazel_tools//tools/build_defs/repo:git.bzl", "git_repository")\n\n'


def repository_rule() -> str:
    record = _install_record()
    if record.get("vcs_info", {}).get("vcs") == "git" and "subdirectory" not in record:
        commit = record["vcs_info"]["commit_id"]
        return _LOAD_GIT + _rule("git_repository", commit=commit, remote=record["url"])
    folder = Path(unquote(urlsplit(record.get("url", "")).path))
    if "dir_info" not in record or not (folder / "defs.bzl").is_file():
        # Under Bazel, the source is a tree of links to the real one.
        folder = Path(opwright.SOURCE, ".bazelrc").resolve().parent
    return _rule("local_repository", path=str(folder))


def _install_record() -> dict[str, Any]:
    """The direct_url.json that the installer left, if it is about this copy."""
    beside = str(Path(opwright.__file__).parents[1])
    for distribution in metadata.distributions(name="opwright", path=[beside]):
        return dict(json.loads(distribution.read_text("direct_url.json") or "{}"))
    return {}


def _rule(kind: str, **attributes: str) -> str:
    lines = (
        f"    {key} = {json.dumps(value, ensure_ascii=False)},\n"
        for key, value in {"name": "opwright", **attributes}.items()
    )
    return f"{kind}(\n{''.join(lines)})"
