import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

MAIN = Path("tools/pytest_main.py").absolute()
THREE_TESTS = "def test_a(): pass\ndef test_b(): pass\ndef test_c(): pass\n"


@pytest.fixture
def run(tmp_path):
    def run(source, **protocol):
        """The exit status, and the names in the XML report."""
        (tmp_path / "sample.py").write_text(source)
        env = {"PYTHONPATH": os.environ["PYTHONPATH"], "XML_OUTPUT_FILE": "test.xml", **protocol}
        status = subprocess.call([sys.executable, MAIN, "sample.py"], cwd=tmp_path, env=env)
        cases = ElementTree.parse(tmp_path / "test.xml").iter("testcase")
        return status, [case.get("name") for case in cases]

    return run


def test_failure_fails(run):
    assert run("def test_a(): assert False") == (1, ["test_a"])


@pytest.mark.parametrize("protocol", [{}, {"TEST_SHARD_INDEX": "1", "TEST_TOTAL_SHARDS": "2"}])
def test_no_test_fails(run, protocol):
    assert run("", **protocol) == (pytest.ExitCode.NO_TESTS_COLLECTED, [])


def test_filter_selects(run):
    assert run(THREE_TESTS, TESTBRIDGE_TEST_ONLY="test_b") == (0, ["test_b"])


def test_shards_run_each_test_once_and_may_be_empty(run, tmp_path):
    protocol = {"TEST_TOTAL_SHARDS": "4", "TEST_SHARD_STATUS_FILE": "sharded"}
    shards = [run(THREE_TESTS, TEST_SHARD_INDEX=str(index), **protocol) for index in range(4)]
    assert shards == [(0, ["test_a"]), (0, ["test_b"]), (0, ["test_c"]), (0, [])]
    assert (tmp_path / "sharded").exists()
