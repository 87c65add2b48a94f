"""Random tensors and exact comparison, for tests of the device against the CPU."""

import math
import os
import subprocess
import sys
import textwrap

import torch

FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
WIDE_UNSIGNED = [torch.uint16, torch.uint32, torch.uint64]
COMMON = [torch.bool, *INTEGERS, *FLOATS]
DTYPES = COMMON + WIDE_UNSIGNED
BITS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
SPECIALS = [0.0, -0.0, math.inf, -math.inf, math.nan, 1e-40, 6e-8, 65504.0, 3e38]


def last_device():
    return f"opw:{torch.opw.device_count() - 1}"


def is_host():
    return torch.opw.get_device_properties().is_host


def has_pcie_through():
    return os.environ.get("EXPECTED_METADEF_VERSION") != "9.1.0"


def values(count, dtype):
    if dtype == torch.bool:
        return torch.rand(count) < 0.5
    if not dtype.is_floating_point:
        return torch.randint(-(2**62), 2**62, (count,)).to(dtype)
    specials = torch.tensor(SPECIALS, dtype=torch.float64)[torch.randint(len(SPECIALS), (count,))]
    ordinary = 30 * torch.randn(count, dtype=torch.float64)
    return torch.where(torch.rand(count) < 0.1, specials, ordinary).to(dtype)


def random_shape(rng):
    shape = []
    for _ in range(rng.randint(0, 4)):
        size = rng.choice([rng.randint(1, 5), rng.randint(1, 40), rng.randint(30, 300)])
        if math.prod(shape) * size <= 60_000:
            shape.append(0 if rng.random() < 0.02 else size)
    return shape


def broadcastable(rng, shape):
    """A shape that broadcasts to `shape`."""
    if rng.random() < 0.5:
        return list(shape)
    return [rng.choice([1, size, size]) for size in shape[rng.randint(0, len(shape)) :]]


def strided(rng, shape, dtype, *, may_repeat=True):
    """A view into a larger buffer: offset, and perhaps permuted, stepped, padded or expanded."""
    order = list(range(len(shape)))[::-1]
    if rng.random() < 0.35:
        rng.shuffle(order)
    strides, span = [0] * len(shape), 1
    for axis in order:
        if may_repeat and rng.random() < 0.05:
            continue
        strides[axis] = span * (rng.choice([2, 3]) if rng.random() < 0.1 else 1)
        span = strides[axis] * max(shape[axis], 1) + (
            rng.randint(1, 5) if rng.random() < 0.1 else 0
        )
    offset = rng.choice([0, rng.randint(1, 70)])
    return values(offset + span + 70, dtype).as_strided(shape, strides, offset)


def whole_buffer(tensor):
    count = tensor.untyped_storage().nbytes() // tensor.element_size()
    return tensor.as_strided([count], [1], 0)


def small_integers(rng, shape, dtype, *, may_repeat=True):
    """A strided view of values whose sums of products are exact in float32, in any order."""
    view = strided(rng, shape, dtype, may_repeat=may_repeat)
    buffer = whole_buffer(view)
    buffer.copy_(torch.randint(-3, 4, buffer.shape))
    return view


def twin(tensor, move=lambda buffer: buffer.to("opw")):
    """The same view of a copy of the tensor's whole buffer, on the device."""
    buffer = move(whole_buffer(tensor).clone())
    return buffer.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def assert_same_bits(actual, expected):
    """NaN matches any NaN."""
    assert actual.device.type == "opw"
    actual = actual.cpu()
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.is_floating_point:
        assert torch.equal(actual.isnan(), expected.isnan())
        actual, expected = (x.masked_fill(x.isnan(), 0) for x in (actual, expected))
    bits = BITS[expected.element_size()]
    torch.testing.assert_close(actual.view(bits), expected.view(bits), rtol=0, atol=0)


def significant_strides(tensor):
    if tensor.numel() == 0:
        return []
    return [stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if size > 1]


def run_python(script, *args, **env):
    """Runs `script` in a new interpreter, which must succeed, and returns what it printed."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script), *map(str, args)],
        env=os.environ | env,
        capture_output=True,
        text=True,
        timeout=240,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
