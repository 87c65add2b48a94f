import shutil
import zipfile

import pytest


@pytest.fixture(scope="module")
def venv(make_venv, wheels):
    return make_venv(*wheels.values(), "mypy", "setuptools")


def test_the_wheels_are_tagged_for_what_they_hold(wheels, torch_version):
    assert wheels["opwright"].name.endswith("-py3-none-any.whl")
    assert wheels["torch_opw"].name.endswith(f"+torch{torch_version}-cp315-cp315-linux_x86_64.whl")
    names = zipfile.ZipFile(wheels["opwright"]).namelist()
    assert {name.partition("/")[0].partition("-")[0] for name in names} == {"opwright"}
    assert not [name for name in names if name.endswith((".so", ".o", ".pyc"))]


def test_importing_torch_is_enough(venv):
    printed = venv.python(
        """
        import shutil
        import torch

        assert not any(map(shutil.which, ["cc", "c++", "gcc", "g++", "clang", "ld"]))
        torch.manual_seed(0)
        x, w = torch.randn(4, 16, 32, 32), torch.randn(16, 16, 3, 3)

        def model(x, w):
            y = torch.conv2d(x, w).relu()
            return (y * 0.5 + 1).softmax(-1)

        expected, operands = model(x, w), (x.to("opw"), w.to("opw"))
        compiled = torch.compile(model, backend="opw", fullgraph=True)
        for function in model, compiled:
            torch.testing.assert_close(function(*operands).cpu(), expected, rtol=1e-3, atol=1e-5)

        import torch_opw

        assert not torch_opw.fallbacks()
        print(torch_opw.explain(model, *operands), torch_opw.explain(compiled, *operands))
        print(*{line.split()[-1] for line in open("/proc/self/maps") if "libdnnl" in line})
        """
    )
    assert "Convolution: template direct" in printed
    assert "partition: convolution, relu" in printed
    assert "fused: " in printed
    assert printed.rstrip().endswith("site-packages/_torch_opw.libs/libdnnl.so.3")
    assert "Warning" not in printed


def test_another_torch_is_refused_and_still_starts(venv, torch_version):
    printed = venv.python(
        """
        import torch

        torch.__version__ = "2.15.0+cpu"
        torch._import_device_backends()
        assert not hasattr(torch, "opw")
        try:
            import torch_opw
        except ImportError as error:
            print("refused:", error)
        """,
        TORCH_DEVICE_BACKEND_AUTOLOAD="0",
    )
    reason = f"the device opw was built for torch {torch_version}, and this is torch 2.15.0+cpu"
    assert f"UserWarning: torch_opw was not loaded: {reason}" in printed
    assert f"refused: {reason}" in printed


def test_an_editor_sees_the_types(venv):
    source = (
        "import _torch_opw, torch_opw; reveal_type((_torch_opw.host_ops(), torch_opw.fallbacks()))"
    )
    assert "dict[str, str], collections.Counter[str]" in venv.run("mypy", "-c", source).replace(
        "builtins.", ""
    )


def test_the_setuptools_example(venv, checkout):
    shutil.copytree(checkout / "examples/setuptools", venv.folder / "example")
    venv.run("pip", "install", "--no-build-isolation", "./example")
    printed = venv.python(
        """
        import sys
        import torch
        import torch_tiny

        a, b = torch.randn(3, 4), torch.randn(4)
        x, y = a.to("tiny"), b.to("tiny")
        out = torch.empty(3, 4, device="tiny")
        torch.mul(x * y, y, out=out).mul_(x)
        assert torch.equal(torch.ops.tiny.halve(out).cpu(), a * b * b * a / 2)
        assert "opwright" not in sys.modules
        """,
        TORCH_DEVICE_BACKEND_AUTOLOAD="0",
        TINY_TRACE="1",
    )
    assert "aten::mul_.Tensor with 2 arguments" in printed
