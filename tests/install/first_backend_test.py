"""Follows docs/first-backend.md, block by block."""

import json
import re
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def disk_cache(tmp_path_factory):
    """So that only the first workspace compiles the runtime."""
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def new_workspace(disk_cache, tmp_path):
    folders = []

    def new(venv, name):
        venv.run("opwright", "new", name)
        folders.append(venv.folder / name)
        (folders[-1] / "user.bazelrc").write_text(
            f"startup --output_base={tmp_path}/output\nbuild --disk_cache={disk_cache}\n"
        )
        return folders[-1]

    yield new
    for folder in folders:
        subprocess.run(["tools/bazel", "clean", "--expunge"], cwd=folder, check=False)


def test_the_page_from_a_git_url(make_venv, new_workspace, checkout):
    page = (checkout / "docs/first-backend.md").read_text()
    (_, start), *blocks = re.findall(r"^```(\w+)\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    install, *rest = start.splitlines()
    assert rest == ["opwright new mychip", "cd mychip", "tools/bazel test //..."]
    venv = make_venv()
    venv.run("bash", "-c", install.replace("URL", checkout.as_uri()))
    workspace = new_workspace(venv, "mychip")
    assert "git_repository(" in (workspace / "WORKSPACE").read_text()
    assert "3 tests pass" in venv.run("bash", "-c", rest[-1], cwd=workspace)

    printed = ""
    for language, text in blocks:
        if language == "sh":
            printed += venv.run("bash", "-ec", text, cwd=workspace)
        elif language == "diff":
            subprocess.run(
                ["git", "apply", "-p0"], input=text, text=True, cwd=workspace, check=True
            )
        else:  # A file, named by the comment on its first line.
            path = workspace / text.split()[1]
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
    assert "{group: addmm" in printed
    assert printed.count("PASSED: ") == 2

    # Now that it is installed.
    venv.run("opwright", "new", "mychip", "--out=again")
    assert "PASSED" in venv.run("opwright", "conform", "--device=mychip", "--dtypes=float32")

    entries = json.loads((workspace / "compile_commands.json").read_text())
    commands = {Path(entry["file"]).name: entry["arguments"] for entry in entries}
    for source in ("vector_mul.c", "tanh.cpp", "launch.cpp", "register_0.cpp"):
        venv.run(*commands[source], "-fsyntax-only", cwd=workspace)


def test_another_name_from_the_wheel(make_venv, new_workspace, wheels):
    venv = make_venv(wheels["opwright"])
    workspace = new_workspace(venv, "blue_heron")
    assert 'site-packages/opwright/source"' in (workspace / "WORKSPACE").read_text()
    assert "3 tests pass" in venv.run("tools/bazel", "test", "//...", cwd=workspace)

    venv.run("tools/bazel", "run", "//:wheel", "--", "dist", cwd=workspace)
    [rebuilt] = workspace.glob("dist/opwright-*.whl")
    assert rebuilt.read_bytes() == wheels["opwright"].read_bytes()
