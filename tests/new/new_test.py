import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from opwright.cli.main import main
from opwright.new import origin


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def refusal(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(["new", *arguments])
    assert stop.value.code
    return capsys.readouterr().err


def test_the_workspace_has_the_users_name():
    assert main(["new", "blue_heron"]) == 0
    files = {path: path.read_text() for path in Path("blue_heron").rglob("*") if path.is_file()}
    assert Path("blue_heron/torch_blue_heron/__init__.py") in files
    assert Path("blue_heron/ops/vector_mul/BUILD.bazel") in files
    for path, text in files.items():
        assert not re.search(r"mychip|opw\b", f"{path} {text}", re.IGNORECASE), path
        if path.name == "BUILD.bazel":
            assert set(re.findall(r'load\("(.*?)"', text)) <= {"@opwright//:defs.bzl"}
    assert os.access("blue_heron/tools/bazel", os.X_OK)
    assert main(["check", "blue_heron/backend.yaml"]) == 0


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        *(
            (name, "can't name a device")
            for name in ["chip2", "my-chip", "MyChip", "../x", "", "a" * 33]
        ),
        ("lambda", "keyword"),
        ("int", "reserved in C++"),
        ("cuda", "is taken"),
        ("opwright", "is taken"),
        ("nn", "torch.nn exists"),
        ("leaf", "torch.Tensor.is_leaf exists"),
        ("train", "torch.nn.Module.train exists"),
        ("inductor", "has a backend called"),
    ],
)
def test_a_name_that_would_fail_later_is_refused(capsys, name, reason):
    assert reason in refusal(capsys, name)
    assert not os.listdir()


def test_it_joins_a_repository_but_replaces_nothing(capsys):
    Path("README.md").write_text("theirs")
    for taken in ("backend.yaml", "target"):
        Path(taken).write_text("theirs")
        assert f"{taken}: error: it exists" in refusal(capsys, "chip", "--out=.")
        assert {path.read_text() for path in Path().iterdir()} == {"theirs"}
        Path(taken).unlink()
    assert main(["new", "chip", "--out=."]) == 0
    assert Path("README.md").read_text() == "theirs"


def test_bazel_ignores_an_environment_inside_it(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "envs/py311"))
    assert main(["new", "chip", "--out=."]) == 0
    assert "envs/py311" in Path(".bazelignore").read_text().splitlines()


def declared(record, monkeypatch):
    monkeypatch.setattr(origin, "_install_record", lambda: record)
    call = ast.parse(origin.repository_rule()).body[-1].value
    return call.func.id, {keyword.arg: keyword.value.value for keyword in call.keywords}


def test_it_points_at_the_folder_that_it_came_from(tmp_path, monkeypatch):
    folder = tmp_path / 'a "folder" \\ é'
    record = {"url": folder.as_uri(), "dir_info": {}}
    assert Path(declared(record, monkeypatch)[1]["path"], "defs.bzl").is_file()  # It has gone.
    folder.mkdir()
    (folder / "defs.bzl").touch()
    assert declared(record, monkeypatch) == (
        "local_repository",
        {"name": "opwright", "path": str(folder)},
    )


def test_the_wrapper_runs_the_bazel_of_the_pinned_commit(tmp_path, monkeypatch):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
        return subprocess.check_output(["git", "-C", "origin", *identity, *arguments], text=True)

    def wrapper():
        command = [sys.executable, "chip/tools/bazel", "version"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        return done.stdout + done.stderr

    Path("origin/tools").mkdir(parents=True)
    git("init")
    for release in ("pinned", "later"):
        Path("origin/tools/bazel").write_text(f"import sys; print({release!r}, *sys.argv[1:])")
        git("add", ".")
        git("commit", "-m", release)
    commit = git("rev-parse", "HEAD~").strip()
    record = {
        "url": (tmp_path / "origin").as_uri(),
        "vcs_info": {"vcs": "git", "commit_id": commit},
    }
    monkeypatch.setattr(origin, "_install_record", lambda: record)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    main(["new", "chip"])

    os.rename("origin", "away")
    assert f"could not get commit {commit}" in wrapper()
    os.rename("away", "origin")
    assert wrapper() == "pinned version\n"
    os.rename("origin", "away")
    assert wrapper() == "pinned version\n"
