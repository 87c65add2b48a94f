import importlib
import os
import random
from pathlib import Path

import pytest

_CPU_FLAG_FOR_ISA = {"avx2": "avx2", "avx512": "avx512bw"}


def missing_isa():
    """The instruction set that OPWRIGHT_ISA asks for, if this CPU lacks it."""
    isa = os.environ.get("OPWRIGHT_ISA")
    flags = Path("/proc/cpuinfo").read_text(encoding="utf-8").split()
    return isa if isa in _CPU_FLAG_FOR_ISA and _CPU_FLAG_FOR_ISA[isa] not in flags else None


def pytest_configure(config):
    # It would fail the import, so its tests are skipped.
    config.missing_isa = missing_isa() and os.environ.pop("OPWRIGHT_ISA")


@pytest.fixture(autouse=True)
def _prepare(pytestconfig):
    if pytestconfig.missing_isa:
        pytest.skip(f"this CPU lacks {pytestconfig.missing_isa}")
    # Not at the top: importing torch loads the device, which reads OPWRIGHT_ISA.
    importlib.import_module("torch").manual_seed(0)


@pytest.fixture
def second_device():
    if importlib.import_module("torch").opw.device_count() < 2:
        pytest.skip("there is one device")
    return "opw:1"


@pytest.fixture
def native_only(_prepare):
    with importlib.import_module("torch_opw").no_fallback():
        yield


@pytest.fixture
def host_kernels(native_only):
    """For the ops in ops/linalg.yaml."""
    if importlib.import_module("torch").opw.get_device_properties().architecture.startswith("sm_"):
        pytest.skip("on CUDA these ops fall back")


@pytest.fixture
def rng(request):
    return random.Random(request.node.name)
