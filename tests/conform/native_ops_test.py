"""The device's own kernels pass OpInfo's samples and error inputs without the CPU's help."""

from xml.etree import ElementTree

import pytest

from opwright.conform.command import main

FLOATS = ["float16", "bfloat16", "float32", "float64"]
REALS = ["bool", "uint8", "int8", "int16", "int32", "int64", *FLOATS]


@pytest.mark.parametrize(
    ("op", "checks", "errors"),
    [
        # OpInfo has no error inputs for a dense mul.
        ("mul", ["forward", "noncontiguous", "offset", "out", "inplace"], "skipped"),
        ("where", ["forward", "noncontiguous", "offset", "out"], "native"),
    ],
)
def test_is_native_in_every_real_dtype(op, checks, errors, tmp_path):
    report = tmp_path / "report.xml"
    options = ["--import=torch_opw", "--device=opw", "--no-fallback", "--jobs=1", "--shard=0/1"]
    assert main([*options, f"--ops={op}", f"--dtypes={','.join(REALS)}", f"--junit={report}"]) == 0

    statuses = {
        case.get("name"): case.find("properties/property[@name='status']").get("value")
        for case in ElementTree.parse(report).iter("testcase")
    }
    names = [f"{check}[{dtype}]" for check in checks for dtype in REALS]
    names += [f"grad[{dtype}]" for dtype in FLOATS]
    assert statuses == dict.fromkeys(names, "native") | {"errors": errors}
