"""The stated error of each inline math function.

It takes every FLOAT32_STEP-th float32. The target `every_float32` takes them all.
"""

import os

import numpy as np
import pytest
import torch

from opwright.ir import DType, math, where
from tests.ir.emitted import evaluate, instruction_sets

STEP = int(os.environ.get("FLOAT32_STEP", "2039"))
BATCH = 1 << 16
EDGES = np.array([0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 1e-45, 3.4028235e38], dtype=np.float32)
ULPS = {"exp": 2, "exp2": 2, "expm1": 2, "log": 2, "log2": 3, "log10": 3, "log1p": 2}
ULPS |= {"tanh": 3, "erf": 8, "sigmoid": 4, "sin": 3, "cos": 3}


def batches():
    yield EDGES
    for first in range(0, 1 << 32, BATCH * STEP):
        stop = min(first + BATCH * STEP, 1 << 32)
        yield np.arange(first, stop, STEP, dtype=np.uint32).view(np.float32)


def error_in_ulp(actual, exact):
    """Infinite unless overflow, NaN and the sign of an exact zero match. Emitted, to be quick."""
    rounded = exact.to(DType.FLOAT32)
    binade = (math.bits_of(rounded) & 0x7F80_0000).bitcast(DType.FLOAT32)
    spacing = math.maximum(binade, 2.0**-126).to(exact.dtype) * 2.0**-23
    error = (abs(actual.to(exact.dtype) - exact) / spacing).to(DType.FLOAT32)
    is_ordinary = (abs(rounded) < np.inf) & exact.differs_from(0)
    is_same = math.bits_of(actual).equals(math.bits_of(rounded)) | math.is_nan(
        actual
    ) & math.is_nan(rounded)
    return where(is_same & ~is_ordinary, 0, where(is_ordinary & (error < np.inf), error, np.inf))


def test_the_measure_of_error():
    actual = np.array([1 + 2**-22, 2**-148, -0.0, np.nan, 3e38, np.nan], dtype=np.float32)
    exact = np.array([1, 2**-149, 0, 1, np.inf, np.nan])
    errors = evaluate(error_in_ulp, instruction_sets()[0], actual, exact)
    assert errors.tolist() == [2, 1, np.inf, np.inf, np.inf, 0]


@pytest.mark.parametrize("name", ULPS)
def test_float32(name):
    worst, isas = 0, instruction_sets()
    for x in batches():
        # Below this, sigmoid is denormal. We give zero, as the CPU does.
        x = np.maximum(x, -87) if name == "sigmoid" else x  # noqa: PLW2901
        exact = getattr(torch, name)(torch.from_numpy(x).double()).numpy()
        for isa in isas:
            actual = evaluate(getattr(math, name), isa, x)
            worst = max(worst, evaluate(error_in_ulp, isas[-1], actual, exact).max())
    print(f"{name}: {worst:.2f} ULP")
    assert worst <= ULPS[name]


@pytest.mark.parametrize("isa", instruction_sets(), ids=lambda isa: isa.name)
def test_whole_powers_are_exact(isa):
    twos, tens = np.arange(-149, 128, dtype=np.float32), np.arange(-37, 39, dtype=np.float32)
    assert (evaluate(math.exp2, isa, twos) == 2.0 ** twos.astype(float)).all()
    assert (evaluate(math.log2, isa, (2.0 ** twos.astype(float)).astype(np.float32)) == twos).all()
    assert (
        evaluate(math.log10, isa, (10.0 ** tens.astype(float)).astype(np.float32)) == tens
    ).all()


@pytest.mark.parametrize("isa", instruction_sets(), ids=lambda isa: isa.name)
@pytest.mark.parametrize(("name", "reach"), [("exp", 709), ("exp2", 1023)])
def test_float64(name, reach, isa):
    drawn = np.random.default_rng(0).uniform(-1.1 * reach, reach, 500_000)
    x = np.concatenate([drawn, drawn / reach])
    exact = getattr(np, name)(x.astype(np.longdouble))
    errors = np.abs(evaluate(getattr(math, name), isa, x) - exact) / np.spacing(exact.astype(float))
    assert errors.max() <= ULPS[name]
