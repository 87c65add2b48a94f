"""Virtual environments, as a user makes them. .ci/check_install runs these tests, outside Bazel."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest


class Venv:
    def __init__(self, folder):
        self.folder = folder
        self.programs = folder / "venv" / "bin"
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
        [self.packages] = folder.glob("venv/lib/*/site-packages")

    def install(self, *requirements):
        self.run("pip", "install", "--quiet", "--no-compile", *requirements)

    def run(self, *command, cwd=None, **variables):
        """Returns what it printed to either stream."""
        path = f"{self.programs}{os.pathsep}{os.environ['PATH']}"
        done = subprocess.run(
            command,
            cwd=cwd or self.folder,
            env=os.environ | {"PATH": path, "PYTHONPATH": ""} | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        print(done.stdout[-5000:])
        assert done.returncode == 0, command
        return done.stdout

    def python(self, source, **variables):
        """With no program on the PATH but the environment's own, so with no compiler."""
        return self.run(
            "python", "-c", textwrap.dedent(source), PATH=str(self.programs), **variables
        )


@pytest.fixture(scope="session")
def make_venv(tmp_path_factory, torch_version):
    """PyPI's torch takes 5 GB, so the environments share one install of it."""
    shared = Venv(tmp_path_factory.mktemp("torch"))
    shared.install(f"torch==={torch_version}")

    def make(*requirements):
        venv = Venv(tmp_path_factory.mktemp("user"))
        (venv.packages / "torch.pth").write_text(str(shared.packages))
        if requirements:
            venv.install(*requirements)
        return venv

    return make


@pytest.fixture(scope="session")
def torch_version(checkout):
    return re.search("  torch-(.*?)-", (checkout / "third_party/locks/torch.lock").read_text())[1]


@pytest.fixture(scope="session")
def checkout():
    return Path(__file__).parents[2]


@pytest.fixture(scope="session")
def wheels():
    folder = Path(os.environ["OPWRIGHT_WHEELS"])
    [opwright], [device] = folder.glob("opwright-*.whl"), folder.glob("torch_opw-*.whl")
    return {"opwright": opwright, "torch_opw": device}
