"""Convolutions and their gradients match the CPU's under each template."""

import concurrent.futures

import pytest
import torch
import torch.nn.functional as F

import torch_opw
from tests.device.support import FLOATS, significant_strides, small_integers, twin

pytestmark = pytest.mark.usefixtures("host_kernels")
CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


def random_case(rng, dtype):
    """The operands, and the other arguments of `torch.convolution`."""
    rank, groups, transposed = rng.randint(1, 3), rng.choice([1, 1, 2, 5]), rng.random() < 0.4
    widest, longest = rng.choice([(3, 6), (24, round(600 ** (1 / rank)))])
    inputs, outputs = rng.randint(1, widest), rng.randint(1, widest)
    kernel, stride, dilation = ([rng.randint(1, 3) for _ in range(rank)] for _ in range(3))
    if rng.random() < 0.15:
        kernel = stride = dilation = [1] * rank
    spans = [d * (k - 1) for k, d in zip(kernel, dilation, strict=True)]
    padding = [rng.randint(0, span // 2 if transposed else span) for span in spans]
    extra = [rng.randrange(max(s, d)) * transposed for s, d in zip(stride, dilation, strict=True)]
    sizes = [span * (not transposed) + rng.randint(1, longest) for span in spans]
    channels = [groups * inputs, outputs] if transposed else [groups * outputs, inputs]
    shapes = [rng.randint(1, 3), groups * inputs, *sizes], channels + kernel, [groups * outputs]
    operands = [small_integers(rng, shape, dtype) for shape in shapes]
    for index in (0, 1):
        if rank > 1 and rng.random() < 0.3:
            operands[index] = operands[index].contiguous(memory_format=CHANNELS_LAST[rank + 2])
    return operands[: rng.choice([2, 3])], (stride, padding, dilation, transposed, extra, groups)


def convolve(operands, arguments):
    return torch.convolution(*[*operands, None][:3], *arguments)


def with_gradients(operands, arguments):
    operands = [operand.detach().requires_grad_() for operand in operands]
    result = convolve(operands, arguments)
    cotangent = torch.randint(-2, 3, result.shape, generator=torch.Generator().manual_seed(0))
    return result, *torch.autograd.grad(result, operands, cotangent.to(result))


@pytest.mark.parametrize("dtype", FLOATS)
def test_random_geometries(rng, dtype):
    templates = set()
    for _ in range(120 if dtype == torch.float32 else 50):
        operands, arguments = random_case(rng, dtype)
        explanation = torch_opw.explain(with_gradients, list(map(twin, operands)), arguments)
        templates |= {step.template for step in explanation.steps if "Convolution" in step.op}
        expected = with_gradients([x.double().contiguous() for x in operands], arguments)
        for actual, exact in zip(explanation.result, expected, strict=True):
            assert torch.equal(actual.cpu(), exact.to(dtype)), (operands[0].shape, arguments)
    templates.discard("depthwise")
    assert templates == ({"unfolded"} if dtype == torch.float64 else {"unfolded", "direct"})


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_depthwise(rng, dtype):
    for _ in range(60):
        rank, channels = rng.randint(1, 2), rng.randint(1, 7)
        kernel, dilation = ([rng.randint(1, most) for _ in range(rank)] for most in (5, 2))
        spans = [d * (k - 1) for k, d in zip(kernel, dilation, strict=True)]
        padding = [rng.randint(0, span + 2) for span in spans]
        sizes = [2 * span + rng.randint(1, rng.choice([9, 300])) for span in spans]
        shapes = [rng.randint(1, 2), channels, *sizes], [channels, 1, *kernel], [channels]
        operands = [
            small_integers(rng, shape, dtype).clone(memory_format=torch.contiguous_format)
            for shape in shapes
        ]
        operands = operands[: rng.choice([2, 3])]
        arguments = [1] * rank, padding, dilation, False, [0] * rank, channels
        explanation = torch_opw.explain(convolve, list(map(twin, operands)), arguments)
        assert "depthwise" in [step.template for step in explanation.steps]
        exact = convolve([x.double() for x in operands], arguments)
        assert torch.equal(explanation.result.cpu(), exact.to(dtype)), (shapes, arguments)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int16, torch.int32, torch.int64])
def test_integers_wrap(rng, dtype):
    image, weight = (
        torch.randint(2**40, shape).to(dtype) for shape in [(2, 4, 9, 8), (6, 2, 3, 3)]
    )
    actual = F.conv2d(twin(image), twin(weight), padding=1, groups=2)
    assert torch.equal(actual.cpu(), F.conv2d(image, weight, padding=1, groups=2))


@pytest.mark.parametrize("permuted", [(0,), (1,), (0, 1), ()])
def test_the_result_is_channels_last_where_the_cpus_is(permuted):
    operands = [torch.randn(2, 8, 9, 9), torch.randn(4, 8, 3, 3)]
    for index in permuted:
        operands[index] = operands[index].contiguous(memory_format=torch.channels_last)
    actual, expected = F.conv2d(*map(twin, operands)), F.conv2d(*operands)
    assert significant_strides(actual) == significant_strides(expected)


def test_a_cached_plan_reads_the_weight_again():
    image, weight = torch.ones(1, 32, 30, 30, device="opw"), torch.ones(32, 32, 3, 3, device="opw")
    assert F.conv2d(image, weight).cpu().unique().tolist() == [288]
    weight.data.fill_(2)
    assert F.conv2d(image, weight).cpu().unique().tolist() == [576]


def test_threads_share_a_plan():
    def run(value):
        image = torch.full((1, 32, 30, 30), value, device="opw")
        weight = torch.ones(32, 32, 3, 3, device="opw")
        return {x for _ in range(10) for x in F.conv2d(image, weight).cpu().unique().tolist()}

    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run, [1.0, 2.0, 3.0])) == [{288}, {576}, {864}]
