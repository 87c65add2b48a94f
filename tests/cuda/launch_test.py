"""What is peculiar to the CUDA target's launches: crews, slices, faults and forks."""

import pytest
import torch
import torch.nn.functional as F

import torch_opw
from tests.device.support import run_python


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("length", [1, 2, 3, 8, 31, 32, 33, 100, 256, 1000, 4097])
@pytest.mark.parametrize("rows", [1, 2, 5, 33, 300])
def test_every_way_of_dealing_threads_out_to_rows(rows, length):
    x = torch.randint(-100, 100, (rows, length)).float()
    for layout in (x, x.T.contiguous().T):
        with torch_opw.no_fallback():
            moved = layout.to("opw")
            total, position = moved.sum(1), moved.argmax(1)
        assert torch.equal(total.cpu(), x.sum(1))
        assert torch.equal(position.cpu(), x.argmax(1))


@pytest.mark.parametrize("dtype", [torch.int8, torch.bfloat16, torch.float64], ids=str)
@pytest.mark.parametrize("shape", [[3, 5, 48], [2, 3, 20_000], [700, 2, 64]], ids=str)
def test_rows_of_whole_vectors(shape, dtype):
    padded = torch.randint(-3, 4, (*shape[:2], shape[2] + 16), dtype=dtype)
    padded[-1, -1, shape[2] - 3] = 9
    functions = [torch.argmax, lambda x: x.amin([0, 2]), lambda x: x.max(2)]
    if dtype.is_floating_point:
        functions += [lambda x: x.softmax(2), lambda x: F.rms_norm(x, shape[1:], x[0], eps=0.1)]
    for function in functions:
        with torch_opw.no_fallback():
            actual = function(padded.to("opw")[..., : shape[2]])
        torch.testing.assert_close(actual, function(padded[..., : shape[2]]), check_device=False)


def test_many_dimensions_that_do_not_merge():
    x = torch.arange(2.0**16).view([2] * 16)
    functions = [lambda x: x.sum([*range(0, 16, 2)]), lambda x: x - x.permute(*range(16)[::-1])]
    with torch_opw.no_fallback():
        actual = [function(x.to("opw")).cpu() for function in functions]
    assert all(map(torch.equal, actual, (function(x) for function in functions)))


@pytest.mark.parametrize(
    ("shape", "axis"), [([2_000_000], 0), ([200_000, 8], 0), ([3, 400_001], 1)]
)
def test_long_sums_are_sliced_and_lose_no_accuracy(shape, axis):
    # The same term each time, so that rounding errors do not cancel.
    x = torch.full(shape, 0.1)
    explanation = torch_opw.explain(torch.sum, x.to("opw"), axis)
    assert explanation.steps[0].block_count >= torch.opw.get_device_properties().core_count / 2
    exact, ulp = x.double().sum(axis), torch.finfo().eps
    torch.testing.assert_close(explanation.result.cpu().double(), exact, rtol=3 * ulp, atol=0)


def test_division_by_zero_is_raised_once_on_its_own_stream():
    zeros = torch.zeros(5, dtype=torch.int64, device="opw")
    torch.opw.synchronize()
    with torch.opw.Stream():
        zeros.remainder(zeros)
    assert (zeros + 1).sum().item() == 5
    with pytest.raises(RuntimeError, match="ZeroDivisionError in the kernel remainder"):
        torch.opw.synchronize()
    torch.opw.synchronize()


def test_a_child_forked_after_seeding_has_the_card_and_the_seed():
    run_python("""
        import os
        import torch

        torch.manual_seed(-7)
        if os.fork() == 0:
            has_seed = torch.opw.initial_seed() == torch.initial_seed()
            os._exit(not (has_seed and torch.ones(3, device="opw").sum().item() == 3))
        assert os.wait()[1] == 0
    """)
