"""Fills in the template, which is a backend for a device called mychip."""

import errno
import os
import re
import sys
from pathlib import Path

import opwright
from opwright.codegen.schema import schema_text

_TEMPLATE = Path(opwright.SOURCE, "opwright", "new", "template")
# Under their real names, these would act on Opwright's own workspace, or clash with its files.
_STORED_AS = {"package.BUILD": "BUILD.bazel", "gitignore": ".gitignore", "bazel.py": "bazel"}
_WRAPPER = "tools/bazel"
# Most repositories have their own, and the build needs neither.
_DISPENSABLE = ("README.md", ".gitignore")

_NO_LOWERING = """\
# This chip has no lowering, so an op from Opwright's library brings its host logic but no kernel.
build --@opwright//targets:lowering=@opwright//targets:no_lowering"""


def files_for(name: str, repository_rule: str) -> dict[str, str]:
    """Each file's text, by its path."""

    def named(text: str) -> str:
        return re.sub("mychip|MYCHIP", lambda old: name.upper() if old[0].isupper() else name, text)

    files = {}
    for path in sorted(_TEMPLATE.rglob("*")):
        if path.is_file() and path.suffix != ".pyc":
            place = path.with_name(_STORED_AS.get(path.name, path.name)).relative_to(_TEMPLATE)
            files[named(str(place))] = named(path.read_text(encoding="utf-8"))
    files["WORKSPACE"] = files["WORKSPACE"].replace("# OPWRIGHT", repository_rule)
    files[".bazeliskrc"] = Path(opwright.SOURCE, ".bazeliskrc").read_text(encoding="utf-8")
    files[".bazelrc"] = _bazelrc()
    files["backend.schema.json"] = schema_text()
    return files


def _bazelrc() -> str:
    """Ours, without what sets the flags of our own targets."""
    *paragraphs, own_settings = Path(opwright.SOURCE, ".bazelrc").read_text("utf-8").split("\n\n")
    shared = [paragraph for paragraph in paragraphs if "--//" not in paragraph]
    return "\n\n".join([*shared, _NO_LOWERING, own_settings])


def write_workspace(folder: Path, files: dict[str, str]) -> list[str]:
    """The folder may hold other files, and none is replaced. Returns what was left out for that."""
    left_out = [name for name in _DISPENSABLE if os.path.lexists(folder / name)]
    files = {name: text for name, text in files.items() if name not in left_out}
    # Our own BUILD files are in the environment, where `//...` must not find them.
    if folder.resolve() in (environment := Path(sys.prefix).resolve()).parents:
        files[".bazelignore"] += f"{environment.relative_to(folder.resolve())}\n"
    for place in map(Path, files):
        for path in (folder / each for each in (place, *place.parents)):
            if os.path.lexists(path) and (path == folder / place or not path.is_dir()):
                problem = "it exists, so nothing was written; choose another folder with --out"
                raise OSError(errno.EEXIST, problem, str(path))
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    (folder / _WRAPPER).chmod(0o755)
    return left_out
