import pytest
import torch
import torch_mychip


@pytest.fixture(autouse=True)
def _fresh_start():
    torch.manual_seed(0)
    torch_mychip.reset_fallbacks()


def test_mul_runs_on_the_chip():
    a, b = torch.randn(301, 70).t(), torch.randn(301)
    with torch_mychip.no_fallback():
        report = torch_mychip.explain(lambda: a.to("mychip") * b.to("mychip") * 0.5)
    assert torch.equal(report.result.cpu(), a * b * 0.5)
    assert [(step.template, step.block_count) for step in report.steps] == [("even_runs", 8)] * 2


def test_other_ops_fall_back_and_are_counted():
    x = torch.randn(100)
    assert torch.equal(x.to("mychip").cumsum(0).cpu(), x.cumsum(0))
    assert torch_mychip.fallbacks() == {"aten::cumsum.out": 1}


def test_a_compiled_function_and_its_gradient():
    def loss(x):
        return (x * x.tanh()).sum()

    on_cpu = torch.randn(8, 5, requires_grad=True)
    on_chip = on_cpu.detach().to("mychip").requires_grad_()
    torch.compile(loss, backend="mychip", fullgraph=True)(on_chip).backward()
    loss(on_cpu).backward()
    torch.testing.assert_close(on_chip.grad.cpu(), on_cpu.grad)
