"""Every elementwise op in the backend file, on every pair of awkward values, against the CPU.

The cases come from the backend file and PyTorch's schemas, so a new op needs no line here.
"""

import itertools
import math
import warnings
from pathlib import Path

import pytest
import torch
import yaml

import torch_opw
from tests.device import support
from tests.device.support import COMMON, DTYPES, strided, twin

FLOAT_VALUES = [0.0, 1e-310, 1e-40, 6e-8, 1e-3, 0.3, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 9.7, 21.0, 87.0]
FLOAT_VALUES += [1000.0, 65504.0, 1e20, 3e38, 1e308, math.inf]
FLOAT_VALUES += [-value for value in FLOAT_VALUES] + [math.nan]
INTEGER_VALUES = [0, 1, 2, 3, 7, 8, 15, 31, 63, 64, 100, -1, -2, -3, -8, -100]
CHOICES = {
    "approximate": ["none", "tanh"],
    "rounding_mode": [None, "trunc", "floor"],
    "is_result": [False, True],
    "self_is_result": [False],
    "decimals": [-1, 0, 2],
    "eps": [None, 0.01],
    "exponent": [0, 1, 2, 3, 5, 0.5, -0.5, -1, -2, 1.7],
    "min": [None, 1, -0.0, math.nan],
    "max": [None, 2, math.nan],
}
# These subtract nearly equal numbers, so their error is small only beside their inputs.
CANCELLING = ("add", "sub", "lerp", "gelu", "elu", "logaddexp", "sinc", "lgamma", "mish", "soft")
CANCELLING += ("silu_backward", "tanh_backward", "remainder", "erfc")
DIVIDING = ("div", "floor_divide", "fmod", "remainder")


def functional_variant(name):
    stem, _, overload = name.partition(".")
    packet = getattr(torch.ops.aten, stem)
    if overload in ("", "out"):
        overload = {"mul": "Tensor", "where": "self"}.get(stem, "default")
    return getattr(packet, overload)


def elementwise_ops():
    entries = yaml.safe_load(Path("ops/backend.yaml").read_bytes())["supported"]
    names = [entry["group"] for entry in entries if "op_host" in entry]
    ops = [functional_variant(name) for name in names if not name.endswith("_out")]
    on_rows = {"dim", "dtype", "reduction"}
    return [op for op in ops if on_rows.isdisjoint(a.name for a in op._schema.arguments)]


OPS = elementwise_ops()


def awkward_values(dtype):
    if dtype.is_floating_point:
        return torch.tensor(FLOAT_VALUES, dtype=torch.float64).to(dtype)
    if dtype == torch.bool:
        return torch.tensor([False, True])
    limits = torch.iinfo(dtype)
    return torch.tensor([*INTEGER_VALUES, limits.max >> 1, limits.min + 1]).to(dtype)


def is_tensor(argument):
    return "Tensor" in str(argument.type)


def other_arguments(op):
    """Each combination of the arguments that are no tensors."""
    names = [a.name for a in op._schema.arguments if not is_tensor(a)]
    choices = [CHOICES.get(name, [1, 2, 0.25]) for name in names]
    return [dict(zip(names, chosen, strict=True)) for chosen in itertools.product(*choices)][:12]


def fitted(op, tensors):
    """By name, with the dtypes and values that the op insists on."""
    names = [a.name for a in op._schema.arguments if is_tensor(a)]
    arguments = dict(zip(names, tensors, strict=False))
    for name in arguments.keys() & {"mask", "condition"}:
        arguments[name] = arguments[name].to(torch.bool)
    if "grad_output" in arguments and arguments["grad_output"].is_floating_point():
        # Otherwise the order of the factors would decide what overflows.
        arguments["grad_output"] = arguments["grad_output"].clamp(-3, 3)
    if op.__name__.startswith(DIVIDING) and not arguments["other"].is_floating_point():
        divisor = arguments["other"].to(torch.int64)
        # The lowest number over -1 crashes the CPU.
        arguments["other"] = divisor.masked_fill((divisor == 0) | (divisor == -1), 5).to(
            arguments["other"].dtype
        )
    return arguments


def call(op, arguments, move=lambda tensor: tensor):
    values = {k: move(v) if isinstance(v, torch.Tensor) else v for k, v in arguments.items()}
    positional = [values.pop(a.name) for a in op._schema.arguments if not a.kwarg_only]
    return op(*positional, **values)


def with_gaps(tensor):
    return tensor.unsqueeze(-1).expand(*tensor.shape, 2).contiguous()[..., 0]


def matches(op, actual, expected):
    if not expected.is_floating_point():
        return actual == expected
    limits = torch.finfo(expected.dtype)
    rtol = limits.eps * (2 if expected.itemsize == 2 else 16)
    atol = max(rtol, 1e-5) if op.__name__.startswith(CANCELLING) else 2 * limits.tiny * limits.eps
    is_close = torch.isclose(actual.double(), expected.double(), rtol, atol, equal_nan=True)
    if op.__name__.startswith(CANCELLING):
        return is_close
    return is_close & ((actual != 0) | (expected != 0) | (actual.signbit() == expected.signbit()))


def check(op, arguments, move):
    """False if the CPU refuses the call."""
    try:
        expected = call(op, arguments)
    except RuntimeError:
        return False
    # The CPU's vector and scalar code may differ, and some of it rounds each step to 16 bits.
    right = [expected, call(op, arguments, with_gaps)]
    if expected.dtype in support.FLOATS[:2]:
        right.append(
            call(op, arguments, lambda x: x.float() if x.dtype == expected.dtype else x).to(
                expected.dtype
            )
        )
    # It keeps a number's 64 bits as an exponent, where we keep float32's, as torch does on CUDA.
    if isinstance(exponent := arguments.get("exponent"), float) and expected.dtype == torch.float32:
        right.append(call(op, arguments | {"exponent": torch.tensor(exponent).item()}))
    # The first call goes through PyTorch's meta, and the second takes the shortcut.
    for _ in range(2):
        with torch_opw.no_fallback():
            actual = call(op, arguments, move)
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        assert support.significant_strides(actual) == support.significant_strides(expected)
        actual = actual.cpu()
        wrong = ~torch.stack([matches(op, actual, each) for each in right]).any(0)
        at_fault = {
            name: value.expand_as(wrong)[wrong][:4].tolist()
            if isinstance(value, torch.Tensor)
            else value
            for name, value in arguments.items()
        }
        assert not wrong.any(), f"{at_fault} gave {actual[wrong][:4]}, not {expected[wrong][:4]}"
    return True


@pytest.mark.parametrize("op", OPS, ids=lambda op: op.__name__)
def test_awkward_values_in_every_dtype_that_the_cpu_takes(op):
    checked = 0
    # The CPU takes the wide unsigned types to the powers 0 and 1 only, as a fill and a copy.
    for dtype in COMMON if op.__name__.startswith("pow") else DTYPES:
        values = awkward_values(dtype)
        first, second = (x.flatten() for x in torch.meshgrid(values, values, indexing="ij"))
        tensors = fitted(op, [first, second, first[torch.randperm(len(first))]])
        for others in other_arguments(op):
            checked += check(op, tensors | others, lambda tensor: tensor.to("opw"))
    assert checked > 0


@pytest.mark.parametrize("op", OPS, ids=lambda op: op.__name__)
def test_any_strides_and_mixed_dtypes(op, rng):
    for _ in range(6):
        shape = support.random_shape(rng)
        dtypes = rng.choices(COMMON, k=3) if rng.random() < 0.5 else [torch.float32] * 3
        shapes = [shape, support.broadcastable(rng, shape), support.broadcastable(rng, shape)]
        tensors = [support.small_integers(rng, *pair) for pair in zip(shapes, dtypes, strict=True)]
        check(op, fitted(op, tensors) | rng.choice(other_arguments(op)), twin)


@pytest.mark.parametrize("dtype", support.INTEGERS, ids=str)
@pytest.mark.parametrize("size", [3, 100_003])
@pytest.mark.parametrize(
    "divide",
    [torch.fmod, torch.remainder, torch.floor_divide, lambda x, y: x.div(y, rounding_mode="trunc")],
)
def test_integer_division_by_zero_raises(divide, size, dtype):
    x, y = torch.ones(2, size, dtype=dtype)
    y[-1] = 0
    with torch_opw.no_fallback(), pytest.raises(RuntimeError, match="ZeroDivisionError"):
        divide(x.to("opw"), y.to("opw")).cpu()
    assert divide(x.to("opw"), 1).cpu().equal(divide(x, 1))


@pytest.mark.parametrize("dtype", support.INTEGERS[1:], ids=str)
def test_the_lowest_integer_over_minus_one_wraps(dtype):
    lowest = torch.full((67,), torch.iinfo(dtype).min, dtype=dtype)
    assert lowest.to("opw").div(-1, rounding_mode="trunc").cpu().equal(lowest)
    assert not lowest.to("opw").remainder(-1).any()


def softmax_backward(grad, result):
    return torch.ops.aten._softmax_backward_data(grad, result, 0, torch.float32)


def test_a_fill_value_may_lie_in_the_tensor():
    x = torch.tensor([1.0, -2.0, 3.0], device="opw")
    assert x.masked_fill_(x > 0, x[1]).tolist() == [-2, -2, -2]


@pytest.mark.parametrize(
    ("accepted", "refused"),
    [
        (lambda x: x - 1, lambda x: x - True),
        (lambda x: x.add(x, alpha=2), lambda x: x.add(x, alpha=2.0)),
        (lambda x: x.pow(2), lambda x: x.pow(-2)),
        (lambda x: x.add(x, alpha=100), lambda x: x.add(x, alpha=1000)),
        (lambda x: x.masked_fill(x > 0, 100), lambda x: x.masked_fill(x > 0, 1000)),
        (lambda x: x.heaviside(x), lambda x: x.heaviside(x.to(torch.uint8))),
        (lambda x: x.masked_fill(x > 0, x[0]), lambda x: x.masked_fill(x > 0, x[0].int() * 1000)),
        (lambda x: x.float().lerp(x.float(), 0.5), lambda x: x.lerp(x, 0.5)),
        (
            lambda x: softmax_backward(x.float(), x.float()),
            lambda x: softmax_backward(x.float(), x[:1].float()),
        ),
        (lambda x: x.mul_(2), lambda x: x.mul_(0.5)),
        (lambda x: x.clamp(0), torch.ops.aten.clamp),
    ],
)
def test_the_shortcut_lets_nothing_past_pytorchs_checks(accepted, refused):
    x = torch.ones(5, dtype=torch.int8)
    with pytest.raises(RuntimeError) as on_cpu:
        refused(x)
    x = x.to("opw")
    for _ in range(3):
        accepted(x)
        with torch_opw.no_fallback(), pytest.raises(RuntimeError) as on_device:
            refused(x)
        assert str(on_device.value) == str(on_cpu.value)


def test_an_out_dtype_does_not_leak_into_later_calls():
    x = torch.ones(5, dtype=torch.uint8, device="opw")
    for _ in range(3):
        torch.all(x, out=torch.empty((), dtype=torch.bool, device="opw"))
        assert x.all().dtype == torch.uint8


def test_what_only_the_cpu_can_do_still_runs():
    z = torch.randn(7, dtype=torch.complex64)
    torch_opw.reset_fallbacks()
    for function in [
        torch.abs,
        torch.exp,
        torch.var,
        torch.prod,
        lambda x: x.real.to(torch.int8) > 1000,
    ]:
        torch.testing.assert_close(function(z.to("opw")).cpu(), function(z))
    assert sum(torch_opw.fallbacks().values()) >= 5
    with warnings.catch_warnings(action="ignore"):
        repeated = torch.zeros(1, 3, device="opw").expand(2, 3)
        assert repeated.masked_fill_(repeated == 0, 2).sum() == 12


def test_cat(rng):
    for _ in range(150):
        shape = support.random_shape(rng) or [3]
        axis = rng.randrange(len(shape))
        dtypes = rng.choices(COMMON, k=rng.choice([1, 2]))
        parts = [
            strided(rng, [*shape[:axis], rng.randint(0, 9), *shape[axis + 1 :]], rng.choice(dtypes))
            for _ in range(rng.randint(1, 4))
        ] + [torch.empty(0, dtype=dtypes[0])] * (rng.random() < 0.2)
        if len(shape) == 4 and rng.random() < 0.5:
            parts = [p.contiguous(memory_format=torch.channels_last) for p in parts if p.dim() == 4]
        with torch_opw.no_fallback():
            actual = torch.cat([twin(part) for part in parts], axis)
        support.assert_same_bits(actual, torch.cat(parts, axis))


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.uint16], ids=str)
def test_a_bound_that_the_dtype_cannot_hold(dtype):
    def outcome(x, low, high):
        try:
            return x.clamp(low, high).tolist()
        except RuntimeError as error:
            return str(error)

    x = torch.arange(6).to(dtype)
    for bounds in [(-1, 3), (-200, None), (2, 70_000), (None, -1), (70_000, None)]:
        if torch.__version__ >= "2.16" or dtype != torch.uint16:
            assert outcome(x.to("opw"), *bounds) == outcome(x, *bounds)
