"""Mul, select and casts give the CPU's bits, for any geometry, under each instruction set."""

import itertools
import math
import os

import pytest
import torch

import torch_opw
from tests.device import support
from tests.device.support import COMMON, DTYPES, FLOATS, assert_same_bits, strided, twin

ROUNDS = 60
# Older releases have no reference for the wide unsigned types.
WHERE_DTYPES = DTYPES if torch.__version__ >= "2.13" else COMMON


@pytest.fixture(autouse=True)
def _native_only():
    with torch_opw.no_fallback():
        yield


def rounds_as_we_do(source, target):
    """Before 2.16, the CPU took a float64 to 16 bits by way of float32."""
    return torch.__version__ >= "2.16" or source != torch.float64 or target not in FLOATS[:2]


def placed(rng, tensor):
    """On the device, mapped or not."""
    return twin(tensor, torch_opw.map_host) if rng.random() < 0.2 else twin(tensor)


def check(rng, function, inputs):
    moved = [placed(rng, x) if isinstance(x, torch.Tensor) else x for x in inputs]
    assert_same_bits(function(*moved), function(*inputs))


def check_written(rng, function, out, inputs):
    """Compares the output's whole buffer, so that a stray write shows. An input may be `out`."""
    device_out = placed(rng, out)
    moved = [device_out if x is out else placed(rng, x) for x in inputs]
    assert function(*moved, out=device_out) is device_out
    function(*inputs, out=out)
    assert_same_bits(support.whole_buffer(device_out), support.whole_buffer(out))


def operands(rng, shape, dtypes):
    """At least one has the whole shape."""
    shapes = [support.broadcastable(rng, shape) for _ in dtypes]
    shapes[rng.randrange(len(shapes))] = shape
    return [strided(rng, own, dtype) for own, dtype in zip(shapes, dtypes, strict=True)]


def test_forced_instruction_set_is_the_one_that_runs():
    if "OPWRIGHT_ISA" not in os.environ:
        pytest.skip("none is forced")
    assert torch.opw.get_device_properties().architecture == os.environ["OPWRIGHT_ISA"]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_mul(rng, dtype):
    for _ in range(ROUNDS):
        shape = support.random_shape(rng)
        a, b = operands(rng, shape, [dtype, dtype])
        check(rng, torch.mul, [a, b])
        out = strided(rng, shape, dtype, may_repeat=False)
        check_written(rng, torch.mul, out, rng.choice([[a, b], [out, b], [a, out], [out, out]]))


@pytest.mark.parametrize("dtype", WHERE_DTYPES, ids=str)
def test_where(rng, dtype):
    for _ in range(ROUNDS):
        shape = support.random_shape(rng)
        mask, x, y = operands(rng, shape, [torch.bool, dtype, dtype])
        check(rng, torch.where, [mask, x, y])
        out = strided(rng, shape, dtype, may_repeat=False)
        check_written(rng, torch.where, out, [mask, *rng.choice([[x, y], [out, y], [x, out]])])


@pytest.mark.parametrize("dtype", WHERE_DTYPES, ids=str)
def test_where_with_one_condition_a_row(rng, dtype):
    for _ in range(ROUNDS // 3):
        shape = [rng.randint(1, 4), rng.randint(1, 9), rng.randint(20, 700)]
        mask = strided(
            rng, rng.choice([[*shape[:2], 1], [shape[1], 1], [shape[0], 1, 1], []]), torch.bool
        )
        x, y, out = (
            support.values(math.prod(shape) + offset, dtype)[offset:].view(shape)
            for offset in rng.choices([0, 0, 1, 2, 4], k=3)
        )
        check_written(rng, torch.where, out, [mask, rng.choice([x, out]), y])


@pytest.mark.parametrize("first", COMMON, ids=str)
def test_type_promotion(rng, first):
    for second, _ in itertools.product(COMMON, range(4)):
        shape = support.random_shape(rng)
        mask, a, b = operands(rng, shape, [torch.bool, first, second])
        check(rng, torch.mul, [a, b])
        check(rng, torch.where, [mask, a, b])
        wider = [dtype for dtype in COMMON if torch.can_cast(torch.result_type(a, b), dtype)]
        out = strided(
            rng, torch.broadcast_shapes(a.shape, b.shape), rng.choice(wider), may_repeat=False
        )
        if rounds_as_we_do(torch.result_type(a, b), out.dtype):
            check_written(rng, torch.mul, out, [a, b])


@pytest.mark.parametrize("dtype", COMMON, ids=str)
def test_numbers_and_cpu_scalars(rng, dtype):
    x = strided(rng, [5, 77], dtype)
    mask = strided(rng, [77], torch.bool)
    for number in [True, 3, -7, 257, 2049, 2**40 + 1, 0.1, 1.00390625, 1e-9, 7e4, 1e300, math.nan]:
        check(rng, torch.mul, [x, number])
        scalar = torch.tensor(number, dtype=torch.float64 if isinstance(number, float) else None)
        assert_same_bits(twin(x) * scalar, x * scalar)
        assert_same_bits(scalar * twin(x), scalar * x)
        assert_same_bits(torch.where(twin(mask), twin(x), scalar), torch.where(mask, x, scalar))
        check(rng, torch.mul, [x, scalar.view(1)])
    for number in [True, 3, 0.1]:
        check(rng, torch.where, [mask, number, x])


@pytest.mark.parametrize("source", DTYPES, ids=str)
def test_casts(rng, source):
    for target, _ in itertools.product(DTYPES, range(3)):
        shape = support.random_shape(rng)
        x = strided(rng, support.broadcastable(rng, shape), source)
        if source.is_floating_point and not target.is_floating_point and target != torch.bool:
            # Out of range, C++ leaves the result undefined.
            support.whole_buffer(x).nan_to_num_().clamp_(-120 if target.is_signed else 0, 120)
        out = strided(rng, shape, target, may_repeat=False)
        if rounds_as_we_do(source, target):
            check_written(rng, lambda x, out: out.copy_(x), out, [x])


@pytest.mark.parametrize("narrow", FLOATS[:2], ids=str)
def test_every_16_bit_float_and_the_ties_between_them(rng, narrow):
    every = torch.arange(-(2**15), 2**15).to(torch.int16).view(narrow)
    check(rng, torch.Tensor.float, [every])
    ties = ((every.double() + every.roll(1).double()) / 2).float()
    near_overflow = torch.tensor([65519.996, 65520.0, 65536.0, 3.3961e38, 3.3962e38])
    for x in [ties, ties.nextafter(ties * 2), ties.nextafter(ties * 0), near_overflow]:
        check(rng, lambda x: x.to(narrow), [x])
        if rounds_as_we_do(torch.float64, narrow):
            nudges = torch.tensor([[1 - 2**-40], [1], [1 + 2**-40]], dtype=torch.float64)
            check(rng, lambda x: x.to(narrow), [x * nudges])


@pytest.mark.parametrize("narrow", FLOATS[:2], ids=str)
def test_unrounded_factor_beside_full_local_memory(rng, narrow):
    x = support.values(600 * 700, narrow).view(600, 700)
    for factor in [torch.tensor([101], dtype=torch.int8), torch.tensor(1.001)]:
        check_written(rng, torch.mul, torch.zeros(700, 600, dtype=narrow).T, [x, factor])


def test_any_nonzero_byte_is_true(rng):
    mask = torch.arange(256).to(torch.uint8).view(torch.bool)
    check(rng, torch.where, [mask, torch.ones(256), torch.zeros(256)])


@pytest.mark.parametrize("dtype", [torch.int8, torch.bfloat16, torch.float64], ids=str)
def test_outputs_too_large_for_the_cache(rng, dtype):
    rows, columns = 5003 // dtype.itemsize, 4999
    a = support.values(columns + rows, dtype).as_strided([rows, columns], [1, 1]).contiguous()
    mask = support.values(rows, torch.bool).view(rows, 1)
    for b in [a.flip(0), a[0], a.T.contiguous().T]:
        out = torch.zeros(rows * columns + 9, dtype=dtype)[3:-6].view(rows, columns)
        check_written(rng, torch.mul, out, [a, b])
    check(rng, torch.where, [mask, a, a.flip(1)])


@pytest.mark.parametrize("dtype", [torch.int8, torch.bfloat16, torch.float32, torch.int64])
@pytest.mark.parametrize("shape", [(1, 3), (301, 5), (9, 14), (3, 2503)])
@pytest.mark.parametrize("step", [2, 9])
def test_a_stepped_output_keeps_its_gaps(dtype, shape, step):
    def run(whole, other):
        out = whole[:, 1::step]
        torch.where(other > 0, out.neg_().mul_(other[:, :1]), other, out=out).clamp_min_(-3)
        return whole

    whole, other = (torch.randint(-9, 9, (shape[0], n * shape[1])).to(dtype) for n in (step, 1))
    assert torch.equal(run(whole.to("opw"), other.to("opw")).cpu(), run(whole, other))
