"""The generated wrappers behave as PyTorch's do, and call the hook."""

import pytest
import torch

import torch_opw
from tests.device.support import assert_same_bits


def ones(*shape, device, dtype=torch.float32):
    return torch.ones(shape, device=device, dtype=dtype)


def mask(*shape, device):
    return ones(*shape, device=device, dtype=torch.bool)


def overlapping(device):
    buffer = ones(9, device=device)
    return buffer[1:], buffer[:-1]


MISTAKES = {
    "mul shapes": lambda d: ones(2, 3, device=d) * ones(4, device=d),
    "mul_ would grow": lambda d: ones(3, device=d).mul_(ones(2, 3, device=d)),
    "mul_ would narrow": lambda d: ones(3, device=d, dtype=torch.int32).mul_(0.5),
    "mul_ repeats": lambda d: ones(1, device=d).expand(3).mul_(2),
    "mul_ overlaps": lambda d: torch.Tensor.mul_(*overlapping(d)),
    "where shapes": lambda d: torch.where(
        mask(3, device=d), ones(2, 3, device=d), ones(4, device=d)
    ),
    "where condition": lambda d: torch.where(*[ones(3, device=d)] * 3),
    "where promotion": lambda d: torch.where(
        mask(3, device=d),
        ones(3, device=d, dtype=torch.uint32),
        ones(3, device=d, dtype=torch.int8),
    ),
    "where out dtype": lambda d: torch.where(
        mask(3, device=d), *[ones(3, device=d)] * 2, out=ones(3, device=d, dtype=torch.float64)
    ),
    "where out repeats": lambda d: torch.where(
        mask(3, device=d), *[ones(3, device=d)] * 2, out=ones(1, device=d).expand(3)
    ),
    "where out overlaps": lambda d: (lambda a, b: torch.where(mask(8, device=d), a, a, out=b))(
        *overlapping(d)
    ),
    "where out would grow": lambda d: (lambda a: torch.where(mask(2, 3, device=d), a, a, out=a))(
        ones(3, device=d)
    ),
    "copy shapes": lambda d: ones(3, device=d).copy_(ones(2, 3, device=d)),
    "fill overflows": lambda d: ones(3, device=d, dtype=torch.int8).fill_(1000),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_errors_keep_pytorchs_text(mistake):
    with pytest.raises(RuntimeError) as expected:
        MISTAKES[mistake]("cpu")
    with pytest.raises(RuntimeError) as actual:
        MISTAKES[mistake]("opw")
    assert str(actual.value) == str(expected.value)


@pytest.mark.parametrize("other", ["cpu", "opw:1"][: torch.opw.device_count()])
def test_devices_must_agree(other):
    here, there, condition = ones(3, device="opw"), ones(3, device=other), mask(3, device="opw")
    for call in [
        lambda: here * there,
        lambda: torch.mul(here, here, out=there),
        lambda: torch.where(condition, here, there),
        lambda: torch.where(condition, here, here, out=there),
        lambda: here + there,
        lambda: torch.dot(here, there),
    ]:
        with pytest.raises(RuntimeError, match="device"):
            call()


def test_result_lands_on_the_inputs_device(second_device):
    x = ones(3, device=second_device)
    for result in [x * x, torch.tensor(2.0) * x, torch.where(torch.tensor(True), x, 0), x.sum()]:
        assert result.device == x.device
    assert torch.opw.current_device() == 0


def test_out_is_resized():
    x = torch.randn(4, 6).T
    on_device, condition = x.to("opw"), mask(4, device="opw")
    out = torch.mul(on_device, 2, out=torch.empty(0, device="opw"))
    assert out.stride() == x.stride()
    assert_same_bits(out, x * 2)
    with pytest.warns(UserWarning, match="was resized"):
        out = torch.where(condition, on_device, on_device, out=ones(2, device="opw"))
    assert_same_bits(out, x)


def test_uint8_condition_warns():
    x = torch.arange(3.0, device="opw")
    with pytest.warns(UserWarning, match="uint8 condition"):
        result = torch.where(torch.tensor([0, 2, 0], dtype=torch.uint8, device="opw"), x, -1)
    assert result.tolist() == [-1, 1, -1]


def test_gradients_are_native():
    condition = torch.rand(9, 33) < 0.5
    leaves = [torch.randn(9, 33, requires_grad=True) for _ in range(3)]

    def gradients(device):
        a, b, c = (leaf.to(device) for leaf in leaves)
        result = torch.where(condition.to(device), a * b, c)
        return torch.autograd.grad(result, [a, b, c], torch.ones_like(result))

    with torch_opw.no_fallback():
        actual = gradients("opw")
    for pair in zip(actual, gradients("cpu"), strict=True):
        assert_same_bits(*pair)


def test_dtype_without_a_kernel_is_a_counted_fallback():
    x = torch.randn(5, dtype=torch.complex64)
    on_device = x.to("opw")
    torch_opw.reset_fallbacks()
    assert torch.equal((on_device * on_device).cpu(), x * x)
    assert torch_opw.fallbacks() == {"aten::mul.out": 1}
    with torch_opw.no_fallback(), pytest.raises(NotImplementedError, match=r"aten::mul\.out"):
        on_device * on_device


def test_hook_sees_arguments_results_and_errors():
    x, longer = ones(3, device="opw"), ones(4, device="opw")
    seen = []
    with torch_opw.op_hook(
        pre=lambda *call: seen.append(call), post=lambda *call: seen.append(call)
    ):
        product = x * x
        with pytest.raises(RuntimeError):
            x.mul_(longer)
        torch.dot(x, x)
    x * x
    names = [name for name, _ in seen]
    assert names == ["aten::mul.Tensor"] * 2 + ["aten::mul_.Tensor"] * 2 + ["aten::dot"] * 2
    assert [argument is x for argument in seen[0][1]] == [True, True]
    assert seen[1][1] is product
    assert "must match the size" in str(seen[3][1])


def test_hook_may_run_ops_and_may_raise():
    x = ones(3, device="opw")
    sums = []
    with torch_opw.op_hook(post=lambda _, result: sums.append((result * 2).sum().item())):
        x * 2
        x.flip(0)  # A fallback.
    assert sums == [12, 6]
    with torch_opw.op_hook(pre=lambda *_: 1 / 0), pytest.raises(ZeroDivisionError):
        x.mul_(5)
    assert x.tolist() == [1, 1, 1]


def test_explain_shows_templates_and_fallbacks():
    x = ones(8, 512, device="opw")
    by_row, by_element = mask(8, 1, device="opw"), mask(8, 512, device="opw")
    explanation = torch_opw.explain(
        lambda: torch.where(by_row, x, x).cumsum(1).where(by_element, x)
    )
    simt, cumsum, broadcast = explanation.steps
    assert (simt.op, simt.template, simt.tiling_data["word_bytes"]) == ("Select", "simt", 16)
    assert (broadcast.template, broadcast.tiling_data["schedule"]) == ("broadcast", "same_shape")
    assert (cumsum.op, cumsum.is_fallback) == ("aten::cumsum.out", True)
    assert "simt declined: each element has a condition of its own" in str(explanation)
    assert_same_bits(explanation.result, x.cpu().cumsum(1).where(by_element.cpu(), 1))
