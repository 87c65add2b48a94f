import ast
import importlib
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

from opwright.device import register


@pytest.fixture(scope="module")
def backend():
    return register("chip")


def test_each_op_runs_as_its_author_chose(backend):
    def program(mask, x):
        return torch.where(mask, F.hardswish(x), x * x) + x

    operands = torch.rand(40, 1) < 0.5, 4 * torch.randn(40, 300)
    backend.reset_fallbacks()
    report = backend.explain(program, *(tensor.to("chip") for tensor in operands))
    torch.testing.assert_close(report.result.cpu(), program(*operands))
    native = [(step.op, step.template) for step in report.steps if not step.is_fallback]
    assert native == [("Hardswish", "broadcast"), ("Mul", "broadcast"), ("Select", "simt")]
    assert backend.fallbacks() == {"aten::add.out": 1}


@pytest.mark.parametrize("layer", [torch.nn.Conv1d, torch.nn.Conv2d, torch.nn.ConvTranspose2d])
def test_convolutions_fall_back_too(backend, layer):
    def run(device):
        torch.manual_seed(0)
        model = layer(4, 6, 3, stride=2, groups=2).to(device)
        x = torch.randn(4, 4, 9).to(device).requires_grad_()
        result = model(x)
        return result, *torch.autograd.grad(result.square().sum(), [x, *model.parameters()])

    torch.testing.assert_close(run("chip"), run("cpu"), check_device=False)
    assert {"aten::convolution", "aten::convolution_backward"} <= set(backend.fallbacks())


def test_a_second_device_is_refused(backend, monkeypatch, tmp_path):
    (tmp_path / "_torch_other_built_for.py").write_text(f"__version__ = '{torch.__version__}'")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ImportError, match="chip was loaded before other"):
        register("other")


def test_the_stubs_name_what_the_extension_has(backend):
    extension = importlib.import_module("_torch_chip")
    stubs = Path(extension.__file__).with_name("_torch_chip-stubs") / "__init__.pyi"
    body = ast.parse(stubs.read_text()).body
    declared = {node.name for node in body if isinstance(node, ast.FunctionDef)}
    declared |= {node.target.id for node in body if isinstance(node, ast.AnnAssign)}
    assert declared == {"__file__"} | {name for name in dir(extension) if name[0] != "_"}
