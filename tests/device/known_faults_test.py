"""One test for each kind of wrong result that users of other backends have reported."""

import math

import pytest
import torch
from torch.nn import functional

import torch_opw
from tests.device import support
from tests.device.support import assert_same_bits, twin

# One native, one structured and one unstructured fallback.
WRITERS = {
    "mul": lambda x, out: torch.mul(x, x, out=out),
    "i0": lambda x, out: torch.i0(x, out=out),
    "nan_to_num": lambda x, out: torch.nan_to_num(x, out=out),
    "copy": lambda x, out: out.copy_(x),
}
LAYOUTS = {
    "transposed": lambda x: x.mT.contiguous().mT,
    "permuted": lambda x: x.permute(3, 1, 0, 2).contiguous().permute(2, 1, 3, 0),
    "channels last": lambda x: x.contiguous(memory_format=torch.channels_last),
    "gaps and offset": lambda x: torch.zeros(3, 3, 9, 5)[1:, :, 1::2],
}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_outputs_in_any_layout(writer, layout):
    x = torch.randn(2, 3, 4, 5)
    out = LAYOUTS[layout](torch.zeros_like(x))
    device_out = twin(out)
    WRITERS[writer](x.to("opw"), device_out)
    WRITERS[writer](x, out)
    assert device_out.stride() == out.stride()
    assert_same_bits(support.whole_buffer(device_out), support.whole_buffer(out))


@pytest.mark.parametrize("writer", WRITERS)
def test_expanded_output_is_refused(writer):
    with pytest.raises(RuntimeError, match="single memory location"):
        WRITERS[writer](torch.ones(4, device="opw"), torch.ones(1, device="opw").expand(4))


@pytest.mark.parametrize("dtype", [torch.int16, torch.complex64, torch.complex128], ids=str)
@pytest.mark.parametrize(
    "route",
    [("cpu", "opw"), ("opw", "cpu"), ("opw", "opw"), ("opw:0", support.last_device())],
    ids="-".join,
)
def test_copies_with_offsets_and_gaps(rng, route, dtype):
    for _ in range(25):
        shape = support.random_shape(rng)
        source = support.strided(
            rng, support.broadcastable(rng, shape), rng.choice([dtype, torch.int8])
        )
        target = support.strided(rng, shape, dtype, may_repeat=False)
        moved = [
            twin(x, lambda buffer, d=d: buffer.to(d))
            for x, d in zip([source, target], route, strict=True)
        ]
        moved[1].copy_(moved[0])
        target.copy_(source)
        assert torch.equal(support.whole_buffer(moved[1]).cpu(), support.whole_buffer(target))


def test_zero_dim_cpu_operands():
    x, scalar = torch.randn(5), torch.tensor(2.5)
    on_device = x.to("opw")
    for function in [torch.mul, torch.sub, torch.div, torch.maximum, torch.pow, torch.lt]:
        assert_same_bits(function(on_device, scalar), function(x, scalar))
        assert_same_bits(function(scalar, on_device), function(scalar, x))
    product = on_device * scalar
    scalar.zero_()
    assert_same_bits(product, x * 2.5)


@pytest.mark.parametrize("pinned", [False, True])
def test_source_freed_during_a_non_blocking_copy(pinned):
    copies = []
    for value in range(20):
        source = torch.empty(50_000, pin_memory=pinned).fill_(value)
        copies.append(source.to("opw", non_blocking=True))
        del source
        torch.empty(50_000, pin_memory=pinned).fill_(-1)
    assert [copy.unique().tolist() for copy in copies] == [[value] for value in range(20)]


@pytest.mark.parametrize("bit", [torch.conj, torch._neg_view, lambda x: x.conj().imag])
def test_conjugate_and_negative_bits(bit):
    x = torch.randn(3, 3, dtype=torch.complex64)
    for function in [
        lambda y: bit(y).cpu(),
        lambda y: bit(y).clone(),
        lambda y: bit(y) * 2,
        lambda y: bit(y) @ bit(y).T,
        lambda y: bit(y)[0, 1].item(),
        lambda y: (bit(y).copy_(bit(x).T), y)[1],
        lambda y: (bit(y).fill_(2), y)[1],
        lambda y: (bit(y).mul_(3), y)[1],
        lambda y: y.conj_physical_(),
    ]:
        torch.testing.assert_close(function(x.to("opw")), function(x.clone()), check_device=False)


def test_offsets_past_four_gibibytes():
    # Only the pages that are touched take memory.
    buffer = torch.empty((1 << 32) + (1 << 29), dtype=torch.int8, device="opw")
    rows = buffer.as_strided([2, 100], [(1 << 32) + 7, 1], 11)
    buffer[:200].zero_()
    rows.fill_(3)
    rows[1].copy_(torch.arange(100))
    rows.mul_(torch.tensor([[5], [-1]], dtype=torch.int8, device="opw"))
    rows[1].add_(1)
    assert rows[0].tolist() == [15] * 100
    assert buffer[(1 << 32) + 18 :][:100].tolist() == [1 - value for value in range(100)]
    assert buffer[111:200].tolist() == [0] * 89
    del buffer, rows
    torch.opw.empty_cache()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_scalars_are_not_rounded_early(dtype):
    # Whole vectors: the CPU's scalar code rounds a product before it adds.
    x = torch.tensor([0.001, 3.0, 777.0], dtype=dtype).repeat(64)
    for function in [
        lambda y: y * 1e5,
        lambda y: y * 1.00390625,
        lambda y: y / 1e5,
        lambda y: y.add(y, alpha=1.003),
    ]:
        assert_same_bits(function(x.to("opw")), function(x))


def test_type_promotion():
    integers, halves = torch.arange(1, 5, dtype=torch.uint8), torch.rand(4).half()
    for function in [
        lambda i, h: i / i,
        lambda i, h: i * 2.5,
        lambda i, h: i + i.to(torch.int8),
        lambda i, h: h + h.bfloat16(),
        lambda i, h: h * h[0].double(),
        lambda i, h: i.sum(),
        lambda i, h: torch.cat([i, h]),
    ]:
        assert_same_bits(function(integers.to("opw"), halves.to("opw")), function(integers, halves))


def test_close_floats_are_not_confused():
    x = torch.ones(3, dtype=torch.float64, device="opw")
    numbers = [1.0, math.nextafter(1.0, 2), 1e-12, 2e-12, 0.0, -0.0]
    assert [repr((x * number)[0].item()) for number in numbers] == list(map(repr, numbers))


def test_nan_in_min_max_and_clamp():
    x = torch.tensor([1.0, math.nan, -2.0])
    for function in [
        torch.min,
        torch.max,
        lambda y: torch.minimum(y, y.roll(1)),
        lambda y: y.clamp(-1, 0),
        lambda y: y.clamp(max=y.roll(1)),
        torch.argmax,
    ]:
        assert_same_bits(function(x.to("opw")), function(x))


@pytest.mark.parametrize("dtype", support.FLOATS, ids=str)
def test_no_overflow_inside_activations(dtype):
    x = torch.tensor([-6e4, -100, -12, 12, 100, 6e4], dtype=dtype)
    for approximate in ["none", "tanh"]:
        torch.testing.assert_close(
            functional.gelu(x.to("opw"), approximate=approximate).cpu(),
            functional.gelu(x, approximate=approximate),
        )
    torch.testing.assert_close(
        torch.ops.opw.swiglu(x.to("opw"), torch.tensor(1)).cpu(), functional.silu(x)
    )


def test_empty_and_very_long_reductions():
    empty = torch.empty(0, 3, device="opw")
    assert (empty.sum(0).tolist(), empty.prod().item(), empty.all().item()) == ([0] * 3, 1, True)
    assert empty.mean().isnan()
    with pytest.raises(RuntimeError, match="reduction dim"):
        empty.max()
    assert torch.ones(1, device="opw").expand(40_000_000).sum().item() == 40_000_000


@pytest.mark.parametrize("writer", ["mul", "i0", "nan_to_num"])
def test_resizing_out_keeps_what_lies_before_it(writer):
    buffer = torch.arange(4.0, device="opw")
    out = WRITERS[writer](torch.full((300,), 2.0, device="opw"), buffer[4:])
    assert out.tolist() == WRITERS[writer](torch.full((300,), 2.0), torch.empty(0)).tolist()
    assert buffer.tolist() == [0, 1, 2, 3]
    assert out.untyped_storage().data_ptr() == buffer.untyped_storage().data_ptr()


def test_moving_a_module_keeps_tied_weights():
    model = torch.nn.Sequential(torch.nn.Embedding(5, 3), torch.nn.Linear(3, 5))
    weight = model[1].weight = model[0].weight
    for device in ["opw", support.last_device(), "cpu"]:
        model.to(device)
        assert model[0].weight is model[1].weight is weight
        model(torch.tensor([1], device=device)).sum().backward()
        assert weight.grad.device == weight.device == torch.empty(0, device=device).device


def test_freed_storage_is_an_error():
    x = torch.ones(1000, device="opw")
    x.untyped_storage().resize_(0)
    with torch_opw.no_fallback(), pytest.raises(RuntimeError, match="storage has been freed"):
        x * 2
