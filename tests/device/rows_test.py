"""Reductions, softmax and norms, over any axes and strides, against the CPU."""

import math

import pytest
import torch
import torch.nn.functional as F
from torch.autograd import forward_ad

import torch_opw
from tests.device import support
from tests.device.support import COMMON, FLOATS, strided, twin

pytestmark = [
    pytest.mark.usefixtures("native_only"),
    pytest.mark.filterwarnings("ignore:.*degrees of freedom"),
]

ROUNDS = 25


@pytest.fixture(autouse=True)
def _any_number_of_threads(rng):
    before = torch.get_num_threads()
    torch.set_num_threads(rng.choice([1, 2, 2, 3, 5]))
    yield
    torch.set_num_threads(before)


def any_shape(rng):
    """Some are large enough for several cores, and for a row to be sliced."""
    if rng.random() < 0.75:
        return support.random_shape(rng)
    shape = rng.choice([[200_000], [3, 70_001], [40, 50, 101], [5000, 37], [2, 3, 20_011]])
    return rng.sample(shape, len(shape))


def any_axes(rng, shape):
    axes = rng.sample(range(len(shape)), rng.randint(0, len(shape)))
    return [axis - rng.choice([0, len(shape)]) for axis in axes]


def one_axis(rng, shape):
    return rng.randrange(-len(shape), len(shape)) if shape else 0


def normal(rng, shape, dtype):
    view = strided(rng, shape, dtype)
    support.whole_buffer(view).normal_()
    return view


def check(function, *inputs, wide=False, **tolerance):
    """With `wide`, the reference is computed in float64."""
    try:
        expected = function(*inputs)
    except (IndexError, RuntimeError) as error:
        with pytest.raises(type(error)):
            function(*map(twin, inputs))
        return
    expected = expected if isinstance(expected, tuple) else (expected,)
    if wide:
        exact = function(*(x.double() for x in inputs))
        exact = exact if isinstance(exact, tuple) else (exact,)
        expected = [x.to(like.dtype) for x, like in zip(exact, expected, strict=True)]
    for _ in range(2):
        actual = function(*map(twin, inputs))
        actual = [x.cpu() for x in (actual if isinstance(actual, tuple) else (actual,))]
        torch.testing.assert_close(actual, list(expected), equal_nan=True, **tolerance)


def loosely(dtype):
    error = {torch.float16: 2e-3, torch.bfloat16: 2e-2, torch.float32: 2e-5}.get(dtype, 1e-11)
    return {"rtol": error, "atol": error}


@pytest.mark.parametrize("dtype", COMMON, ids=str)
def test_sums_and_truth(rng, dtype):
    for _ in range(ROUNDS):
        shape = any_shape(rng)
        x = support.small_integers(rng, shape, dtype)
        axes, keep = any_axes(rng, shape), rng.random() < 0.5
        # The CPU rounds partial sums of 16-bit floats.
        check(lambda x, a=axes, k=keep: x.sum(a, k), x, wide=dtype in FLOATS)
        wider = rng.choice([torch.int16, torch.int64, torch.float32, torch.float64])
        if dtype.is_signed or wider == torch.float64:
            check(lambda x, a=axes, t=wider: x.sum(a, dtype=t), x)
        sparse = x.masked_fill(torch.rand(shape) < rng.choice([0, 0.99]), 0)
        check(lambda x, a=axes, k=keep: (torch.any(x, a, k), torch.all(x, a, k), x.any()), sparse)


@pytest.mark.parametrize("dtype", COMMON, ids=str)
def test_products(rng, dtype):
    for _ in range(ROUNDS):
        shape = any_shape(rng)
        x = strided(rng, shape, dtype)
        buffer = support.whole_buffer(x)
        if dtype in FLOATS:
            buffer.copy_(torch.randint(2, buffer.shape) * 2 - 1)
        axis = one_axis(rng, shape)
        check(lambda x, a=axis: (x.prod(a), x.prod()), x)


@pytest.mark.parametrize("dtype", COMMON, ids=str)
def test_extremes_and_their_first_positions(rng, dtype):
    for _ in range(ROUNDS):
        shape = any_shape(rng)
        x = rng.choice([strided, support.small_integers])(rng, shape, dtype)
        axes, axis, keep = any_axes(rng, shape), one_axis(rng, shape), rng.random() < 0.5
        check(lambda x, a=axes, k=keep: (x.amax(a, k), x.amin(a, k)), x)
        check(lambda x: (x.max(), x.min()), x)
        check(lambda x, a=axis, k=keep: (*x.max(a, k), *x.min(a, k)), x)
        axis = rng.choice([axis, None])
        check(lambda x, a=axis, k=keep: (x.argmax(a, k), x.argmin(a, k)), x)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_means_variances_and_norms(rng, dtype):
    for _ in range(ROUNDS):
        shape = any_shape(rng)
        x, axes, keep = normal(rng, shape, dtype), any_axes(rng, shape), rng.random() < 0.5
        correction, order = (
            rng.choice([None, 0, 2.5]),
            rng.choice([2, 1, 0, math.inf, -math.inf, 3]),
        )
        for function in [
            lambda x, a=axes, k=keep: x.mean(a, k),
            lambda x, a=axes, k=keep, c=correction: torch.var_mean(x, a, correction=c, keepdim=k),
            lambda x, a=axes: (x.std(a), x.var()),
            lambda x, a=axes, k=keep, p=order: torch.linalg.vector_norm(x, p, a, k),
        ]:
            check(function, x, wide=True, **loosely(dtype))


def with_gradients(function):
    def run(weight, *inputs):
        inputs = [x.detach().requires_grad_() for x in inputs]
        result = function(*inputs)
        return result.detach(), *torch.autograd.grad(result, inputs, weight)

    return run


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("function", [torch.softmax, torch.log_softmax])
def test_softmax(rng, function, dtype):
    for _ in range(ROUNDS):
        shape = any_shape(rng)
        x, grad, axis = normal(rng, shape, dtype), normal(rng, shape, dtype), one_axis(rng, shape)
        check(lambda x, a=axis: function(x, a), x, wide=True, **loosely(dtype))
        check(
            lambda x, a=axis: function(x, a),
            strided(rng, shape, dtype),
            wide=True,
            **loosely(dtype),
        )
        if dtype.itemsize > 2:
            both = with_gradients(lambda x, a=axis: function(x, a))
            check(both, grad, x, wide=True, **loosely(dtype))


@pytest.mark.parametrize("dtype", FLOATS[2:], ids=str)
@pytest.mark.parametrize(("function", "most_parameters"), [(F.layer_norm, 2), (F.rms_norm, 1)])
def test_norms_and_their_gradients(rng, function, most_parameters, dtype):
    for _ in range(ROUNDS):
        shape = any_shape(rng) or [5]
        row = shape[rng.randrange(len(shape)) :]
        inputs = [normal(rng, each, dtype) for each in [shape, shape, row, row]]
        both = with_gradients(lambda x, *rest, r=row: function(x, r, *rest, eps=0.01))
        tolerance = {name: 20 * error for name, error in loosely(dtype).items()}
        check(both, *inputs[: 2 + rng.randint(0, most_parameters)], wide=True, **tolerance)


@pytest.mark.parametrize("dtype", FLOATS[:2], ids=str)
def test_layer_norm_with_float32_parameters(rng, dtype):
    x, grad = normal(rng, [9, 300], dtype), normal(rng, [9, 300], dtype)
    both = with_gradients(lambda x, *rest: F.layer_norm(x, [300], *rest))
    check(both, grad, x, torch.randn(300), torch.randn(300), atol=0.05, rtol=0.02)


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
@pytest.mark.parametrize("loss", [F.mse_loss, F.smooth_l1_loss])
def test_losses(rng, loss, reduction):
    for _ in range(ROUNDS):
        shape = any_shape(rng)
        x, y = (normal(rng, shape, torch.float32) for _ in range(2))
        check(lambda x, y: loss(x, y, reduction=reduction), x, y, wide=True)


def test_results_land_in_a_strided_out_of_another_dtype(rng):
    for _ in range(4 * ROUNDS):
        shape = any_shape(rng)
        x, axes = support.small_integers(rng, shape, torch.int32), any_axes(rng, shape)
        out = strided(
            rng, x.sum(axes).shape, rng.choice(COMMON[3:6] + FLOATS[2:]), may_repeat=False
        )
        actual = torch.sum(twin(x), axes, out=twin(out))
        torch.sum(x, axes, out=out)
        support.assert_same_bits(support.whole_buffer(actual), support.whole_buffer(out))


def test_an_out_that_overlaps_itself_is_refused():
    out = torch.zeros(1, device="opw").expand(64)
    with pytest.raises(RuntimeError, match="more than one element"):
        torch.softmax(torch.ones(64, device="opw"), 0, out=out)


@pytest.mark.parametrize("dtype", FLOATS[2:], ids=str)
@pytest.mark.parametrize("shape", [[100_000_000], [5_000_000, 20]], ids=["full", "outer"])
def test_long_sums_are_as_accurate_as_the_cpus(shape, dtype):
    if not support.is_host():
        pytest.skip("a hundred million elements take a simulated device too long")
    # The same term each time, so that rounding errors do not cancel. Nothing is stored.
    term = torch.tensor(0.1, dtype=dtype)
    line = term.repeat(10_000)
    x = line.expand(10_000, 10_000) if len(shape) == 1 else line[:20].expand(shape)
    axes = None if len(shape) == 1 else 0
    exact = term.double().item() * shape[0]
    ours, theirs = ((each.sum(axes).cpu().double() - exact).abs().max() for each in (twin(x), x))
    assert ours <= max(theirs, 2 * torch.finfo(dtype).eps * exact)


def test_a_sum_that_is_not_finite_stays_so():
    x = torch.ones(3, 50_000)
    x[0, 7], x[1, 9], x[2, 5], x[2, 40_000] = math.inf, math.nan, math.inf, -math.inf
    check(lambda x: (x.sum(1), x.T.contiguous().sum(0)), x)


def test_variance_survives_large_values_and_a_large_mean():
    check(lambda x: x.std(), torch.randn(1000) * 1e25)
    check(lambda x: x.var(), torch.randn(1000) * 1e-3 + 1e4, wide=True, atol=0, rtol=1e-5)


@pytest.mark.parametrize(("axes", "schedule"), [(1, "inner"), (0, "outer"), (None, "full")])
def test_explain_names_the_schedule(axes, schedule):
    (step,) = torch_opw.explain(torch.sum, torch.ones(300, 400, device="opw"), axes).steps
    assert (step.template, step.tiling_data["schedule"]) == ("reduction", schedule)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_a_constant_row_has_no_variance(dtype):
    x = (100 * torch.randn(200, 1)).to(dtype).expand(200, 771).contiguous().to("opw")
    assert not F.layer_norm(x, [771], eps=1e-12).any()
    assert not x.std(1).any()
    assert not x.T.contiguous().var(0).any()


def test_a_mean_reads_its_elements_unrounded():
    check(lambda x: x.mean(dtype=torch.half), torch.tensor([70000, 10000]))
    check(lambda x: x.mean(0, dtype=torch.bfloat16), torch.tensor([1000.4, -1000.0]))
    halves = torch.tensor([300.0, 3.6], dtype=torch.half)
    check(lambda x: torch.mean(x, 0, out=x.new_empty((), dtype=torch.float32)), halves)


@pytest.mark.parametrize("order", [2, 200])
def test_the_norm_of_one_element_is_its_size(order):
    check(lambda x: torch.linalg.vector_norm(x, order, 1), torch.tensor([[-1e30], [0.3]]))


def test_a_tangent_keeps_its_dtype_through_rms_norm():
    def tangent(x, t):
        with forward_ad.dual_level():
            return forward_ad.unpack_dual(F.rms_norm(forward_ad.make_dual(x, t), [40])).tangent

    check(tangent, *torch.randn(2, 3, 40, dtype=torch.bfloat16), **loosely(torch.bfloat16))
