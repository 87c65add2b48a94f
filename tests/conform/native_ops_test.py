"""The op library passes OpInfo's samples and error inputs without the CPU's help."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

from opwright.conform.command import main
from tests.device.conftest import missing_isa

HERE = Path(__file__).parent
OPS = (HERE / "native_ops.txt").read_text(encoding="utf-8").split()
REALS = "bool,uint8,int8,int16,int32,int64,float16,bfloat16,float32,float64"


@pytest.mark.skipif(missing_isa() is not None, reason="this CPU lacks the instruction set")
def test_is_native_in_every_real_dtype(tmp_path):
    report = tmp_path / "report.xml"
    options = ["--import=torch_opw", "--device=opw", "--jobs=1", "--shard=0/1", f"--junit={report}"]
    options += [
        "--no-fallback",
        "--allow-exact",
        f"--known-failures={HERE / 'known_failures.yaml'}",
    ]
    assert main([*options, f"--ops={','.join(OPS)}", f"--dtypes={REALS}"]) == 0

    native = {
        case.get("classname")
        for case in ElementTree.parse(report).iter("testcase")
        if case.find("properties/property[@name='status']").get("value") == "native"
    }
    assert {op for op in OPS if "*" not in op} <= native
