import importlib.util
import marshal
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from tests.build import probe


def loaded(library):
    paths = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
    return [path for path in paths if Path(path).name.startswith(library)]


def test_extension_runs_on_torchs_threads():
    torch.set_num_threads(2)
    assert probe.thread_of_each_element(4).tolist() == [0, 0, 1, 1]


def test_extension_links_an_emitted_object():
    assert probe.emitted_answer() == 42


def test_extension_raises():
    with pytest.raises(ValueError, match="as asked"):
        probe.fail()


@pytest.mark.parametrize("library", ["libc10.so", "libtorch_cpu.so", "libtorch_python", "libgomp"])
def test_torchs_libraries_are_loaded_once(library):
    [path] = loaded(library)
    assert "/opwright_torch/" in path


def test_libstdcxx_is_the_locked_one():
    [path] = loaded("libstdc++")
    assert "/opwright_python/" in path


def test_subprocess_sees_the_same_packages():
    code = "import torch; from tests.build import probe; print(torch.__file__)"
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True).strip() == torch.__file__
    )


@pytest.mark.parametrize("module", [subprocess, torch])
def test_bytecode_is_precompiled_and_free_of_times_and_paths(module):
    bytecode = Path(importlib.util.cache_from_source(module.__file__)).read_bytes()
    assert int.from_bytes(bytecode[4:8], "little") == 1  # An unchecked hash.
    assert not Path(marshal.loads(bytecode[16:]).co_filename).is_absolute()


def test_opinfo_database_imports():
    from torch.testing._internal.common_methods_invocations import op_db

    assert {"mul", "where"} <= {op.name for op in op_db}


def test_extension_does_not_depend_on_torchs_build():
    assert b"libcudart" not in Path(probe.__file__).read_bytes()


def test_extension_shares_a_libstdcxx_that_debian_12_has():
    minors = re.findall(rb"\0GLIBCXX_3\.4\.(\d+)\0", Path(probe.__file__).read_bytes())
    assert 0 < max(map(int, minors)) <= 30
