"""Virtual environments, as a user makes them. .ci/check_install runs these tests, outside Bazel."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest


class Venv:
    def __init__(self, folder, *requirements):
        self.folder = folder
        self.programs = folder / "venv" / "bin"
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
        # Left to itself, pip would take the newest torch, and later swap it for a device's.
        torch = os.environ.get("TORCH_REQUIREMENT", "torch==2.13.0")
        self.run("pip", "install", "--quiet", "--no-compile", torch, *requirements)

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
def make_venv(tmp_path_factory):
    return lambda *requirements: Venv(tmp_path_factory.mktemp("user"), *requirements)


@pytest.fixture(scope="session")
def checkout():
    return Path(__file__).parents[2]


@pytest.fixture(scope="session")
def wheels():
    folder = Path(os.environ["OPWRIGHT_WHEELS"])
    [opwright], [device] = folder.glob("opwright-*.whl"), folder.glob("torch_opw-*.whl")
    return {"opwright": opwright, "torch_opw": device}
