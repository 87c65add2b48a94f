"""torch.compile makes one PTX kernel of a group, and it matches the CPU."""

import functools

import pytest
import torch
import torch.nn.functional as F

import torch_opw


@pytest.fixture(autouse=True)
def _start_afresh():
    torch.manual_seed(0)
    torch._dynamo.reset()


def check_fused(function, *inputs, **tolerance):
    compiled = torch.compile(function, backend="opw", fullgraph=True, dynamic=False)
    with torch_opw.no_fallback():
        explanation = torch_opw.explain(compiled, *(x.to("opw") for x in inputs))
    torch.testing.assert_close(
        explanation.result, function(*inputs), check_device=False, **tolerance
    )
    (step,) = explanation.steps
    assert step.op.startswith("Fused<")
    return step


@pytest.mark.parametrize("columns", [96, 97])
def test_broadcast_and_transposed_operands_of_mixed_dtypes(columns):
    def function(x, bias, turned, mask):
        return torch.where(mask, F.gelu(x + bias) * turned.T, 0.5)

    x, bias, turned = torch.randn(80, columns), torch.randn(columns), torch.randn(columns, 80)
    check_fused(function, x, bias.bfloat16(), turned, torch.rand(80, 1) < 0.5)


def test_libdevice_is_linked_at_run_time():
    x, y = torch.randn(2, 1000, dtype=torch.float64)
    check_fused(lambda x, y: torch.atan2((x * 1e12).sin(), y.erfc()), x, y)


def test_the_most_operands():
    check_fused(lambda *xs: functools.reduce(torch.mul, xs), *(torch.randn(300) for _ in range(14)))


@pytest.mark.parametrize(
    ("shape", "axis", "is_sliced"),
    [([33, 200], 1, False), ([33, 7], 1, False), ([50, 70], 0, False), ([2, 60_000], 1, True)],
)
def test_a_row_program_with_work_before_and_after(shape, axis, is_sliced):
    def function(x, scale):
        return (x * scale).softmax(axis) * 100 + x.amax(axis, keepdim=True)

    step = check_fused(function, torch.randn(shape), torch.randn(shape[1]))
    assert (step.tiling_data["slice_count"] > 1) == is_sliced


def test_integer_division_by_zero_raises():
    compiled = torch.compile(lambda x: (x + 5) // (x - 1), backend="opw", fullgraph=True)
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        compiled(torch.arange(9).to("opw")).cpu()
