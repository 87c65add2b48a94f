"""The stated error of each inline math function.

It takes every FLOAT32_STEP-th float32. The target `every_float32` takes them all.
"""

import os

import numpy as np
import pytest
import torch

from opwright.ir import math
from tests.ir.emitted import evaluate, instruction_sets

STEP = int(os.environ.get("FLOAT32_STEP", "2039"))
BATCH = 1 << 18
EDGES = np.array([0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 1e-45, 3.4028235e38], dtype=np.float32)
ULPS = {"exp": 2, "expm1": 2, "log": 2, "log2": 3, "log10": 3, "log1p": 2}
ULPS |= {"tanh": 3, "erf": 7, "sigmoid": 4, "sin": 3, "cos": 3}


def batches():
    yield EDGES
    for first in range(0, 1 << 32, BATCH * STEP):
        stop = min(first + BATCH * STEP, 1 << 32)
        yield np.arange(first, stop, STEP, dtype=np.uint32).view(np.float32)


def worst_error(actual, exact, *, counts_denormals=True):
    """In ULP. Overflow, NaN and the sign of an exact zero must match."""
    with np.errstate(all="ignore"):
        rounded = exact.astype(actual.dtype)
        errors = np.abs(actual - exact) / np.spacing(
            np.minimum(np.abs(rounded), np.finfo(actual.dtype).max / 1.5)
        )
    is_special = ~np.isfinite(rounded) | (exact == 0)
    ours, theirs = actual[is_special], rounded[is_special]
    assert (
        (ours == theirs) & (np.signbit(ours) == np.signbit(theirs))
        | np.isnan(ours) & np.isnan(theirs)
    ).all()
    is_left_out = (
        is_special
        if counts_denormals
        else is_special | (np.abs(rounded) < np.finfo(actual.dtype).tiny)
    )
    return errors.max(where=~is_left_out, initial=0)


@pytest.mark.parametrize("name", ULPS)
def test_float32(name):
    worst = 0
    for x in batches():
        exact = getattr(torch, name)(torch.from_numpy(x).double()).numpy()
        for isa in instruction_sets():
            actual = evaluate(getattr(math, name), x, isa)
            worst = np.maximum(
                worst, worst_error(actual, exact, counts_denormals=name != "sigmoid")
            )
    print(f"{name}: {worst:.2f} ULP")
    assert worst <= ULPS[name]


@pytest.mark.parametrize("isa", instruction_sets(), ids=lambda isa: isa.name)
def test_float64_exp(isa):
    drawn = np.random.default_rng(0).uniform(-760, 760, 500_000)
    x = np.concatenate([drawn, drawn / 760, EDGES])
    with np.errstate(over="ignore"):
        exact = np.exp(x.astype(np.longdouble))
    assert worst_error(evaluate(math.exp, x, isa), exact) <= ULPS["exp"]
