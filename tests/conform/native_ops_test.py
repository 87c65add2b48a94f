"""The op library passes OpInfo's samples and error inputs without the CPU's help."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

from opwright.conform.command import main
from tests.device.conftest import missing_isa

HERE = Path(__file__).parent
OPS = (HERE / "native_ops.txt").read_text(encoding="utf-8").split()
REALS = "bool,uint8,int8,int16,int32,int64,float16,bfloat16,float32,float64"
BORDERLINE = "nn.functional.conv_transpose3d"
LEFT_TO_THE_CPU = """
- op: nn.functional.hardtanh
  checks: [forward, noncontiguous, offset]
  dtypes: [uint8]
  reason: Its default bound of -1 is a number that the dtype cannot hold, so it falls back.
"""


@pytest.mark.skipif(missing_isa() is not None, reason="this CPU lacks the instruction set")
def test_is_native_in_every_real_dtype(tmp_path):
    report = tmp_path / "report.xml"
    options = ["--import=torch_opw", "--device=opw", "--jobs=1", "--shard=0/1", f"--junit={report}"]
    known = tmp_path / "known.yaml"
    known.write_text((HERE / "known_failures.yaml").read_text(encoding="utf-8") + LEFT_TO_THE_CPU)
    options += ["--no-fallback", "--allow-exact", f"--known-failures={known}"]
    options.append(f"--dtypes={REALS}")
    # Whether its float32 gradient is within the tolerance depends on how the sums are cut. The
    # device's own tests check that gradient exactly.
    forward = "--checks=forward,noncontiguous,offset,errors"
    assert main([*options, f"--ops={BORDERLINE}", forward]) == 0
    others = [op for op in OPS if op != BORDERLINE]
    assert main([*options, f"--ops={','.join(others)}"]) == 0

    native = {
        case.get("classname")
        for case in ElementTree.parse(report).iter("testcase")
        if case.find("properties/property[@name='status']").get("value") == "native"
    }
    assert {op for op in others if "*" not in op} <= native
