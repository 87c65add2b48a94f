import subprocess
import sys

import pytest
import torch

from opwright.codegen.command import check
from opwright.codegen.upstream import Upstream
from opwright.coverage.command import main, report
from opwright.coverage.suggest import entry_for

SCRIPT = """
import sys
import torch
import torch_opw
from sizes import LARGE

print(__name__, sys.argv[1:])
small, large = torch.full((2,), 2.0, device="opw"), torch.full((LARGE,), 2.0, device="opw")
for _ in range(3):
    torch.special.bessel_j0(small * small)
torch.special.zeta(large, large)
sys.exit(7)
"""


def coverage(*args):
    command = [sys.executable, "-m", "opwright.cli", "coverage", *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_ranks_a_scripts_fallbacks_by_time(tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT)
    (tmp_path / "sizes.py").write_text("LARGE = 1 << 20")
    run = coverage("--", tmp_path / "train.py", "--top", "a b")
    assert run.returncode == 7, run.stderr
    assert "__main__ ['--top', 'a b']" in run.stdout
    assert [line.split(maxsplit=4)[2:] for line in run.stdout.split("\n") if "aten::" in line] == [
        ["1", "aten::special_zeta.out", "- {group: special_zeta, op_host: SpecialZeta}"],
        [
            "3",
            "aten::special_bessel_j0.out",
            "- {group: special_bessel_j0, op_host: SpecialBesselJ0}",
        ],
    ]


def test_an_op_that_has_a_kernel_gets_no_second_entry(tmp_path):
    (tmp_path / "train.py").write_text(
        "import torch, torch_opw\n"
        "x = torch.ones(2, 2, dtype=torch.complex64).to('opw')\n"
        "x * x\n"
        "torch.native_group_norm(torch.ones(2, 2).to('opw'), None, None, 2, 2, 1, 1, 1e-5)\n"
    )
    rows = [line.split(maxsplit=4) for line in coverage(tmp_path / "train.py").stdout.splitlines()]
    advice = {row[3]: row[4] for row in rows if len(row) == 5}
    assert advice["aten::mul.out"].startswith("(has a kernel")
    assert advice["aten::native_group_norm"].startswith("- {group: native_group_norm,")


def test_variants_share_one_line():
    totals = {"aten::relu": (1, 0.5), "aten::relu_": (1, 0.25)}
    *_, first, second = report(totals, 2.0, top=None).splitlines()
    assert first.endswith("- {group: relu, op_host: Relu}")
    assert second.endswith("(the line of aten::relu)")


def test_a_script_that_fails_before_it_loads_a_device(tmp_path):
    (tmp_path / "train.py").write_text("raise ValueError('no data')")
    run = coverage(tmp_path / "train.py")
    assert run.returncode == 1
    assert "ValueError: no data" in run.stderr
    assert "loaded no device" in run.stderr


@pytest.mark.parametrize(
    ("argv", "words"),
    [([], "name a script"), (["--", "no.py"], "not a file"), (["--top=0", __file__], "at least")],
)
def test_bad_arguments(argv, words, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(argv)
    assert words in capsys.readouterr().err


def test_report():
    totals = {"aten::add.out": (9, 0.25), "vision::nms": (1, 0.5), "aten::nonzero": (2, 0.125)}
    *_, first, second, last = report(totals, 2.0, top=2).splitlines()
    assert first.split()[:6] == ["500.00", "57.1%", "1", "vision::nms", "(not", "PyTorch's:"]
    assert second.endswith("- {group: add.Tensor, op_host: Add}")
    assert last == "and 1 more"
    assert report({}, 2.0, top=None) == "No op fell back to the CPU."


@pytest.mark.parametrize(
    ("op", "entry"),
    [
        ("aten::abs.out", "- {group: abs, op_host: Abs}"),
        ("aten::clamp.out", "- {group: clamp, op_host: Clamp}"),
        ("aten::clamp.Tensor_out", "- {group: clamp.Tensor, op_host: ClampTensor}"),
        ("aten::max.dim_max", "- {group: max.dim, op_host: MaxDim}"),
        ("aten::convolution_backward", "- {func: convolution_backward}"),
        ("aten::normal_", "- {func: normal_}"),
        ("aten::rrelu_with_noise", "- {func: rrelu_with_noise}"),
        ("aten::_native_batch_norm_legit", "- {func: _native_batch_norm_legit}"),
        ("aten::resize_as_", "- {func: resize_as_}"),
        ("aten::cat.out", "- {group: cat}"),
        ("aten::nonzero", "- {func: nonzero}"),
    ],
)
def test_entry(op, entry):
    assert entry_for(op, Upstream()) == entry


def test_the_generator_accepts_the_entry_of_every_op_with_a_cpu_kernel(tmp_path):
    upstream = Upstream()
    names = [f"aten::{name}" for name in upstream.names]
    known = set(torch._C._dispatch_get_all_op_names())
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    entries = {entry_for(n, upstream) for n in names if n in known and has_kernel(n, "CPU")}
    assert len(entries) > 500
    (tmp_path / "backend.yaml").write_text("\n".join(["supported:", *sorted(entries)]))
    assert check([str(tmp_path / "backend.yaml"), "--quiet"]) == 0
