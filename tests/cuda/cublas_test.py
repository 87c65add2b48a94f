"""Matrix products on cuBLAS match the CPU's in any layout, and the rest falls back."""

import random

import pytest
import torch

import torch_opw
from tests.device.support import FLOATS, broadcastable, small_integers, twin, whole_buffer


@pytest.fixture(autouse=True)
def _needs_the_cublas_of_its_driver():
    if torch.version.cuda and not torch.cuda.is_available():
        pytest.skip("torch has loaded the real cuBLAS, which cannot run on the simulator")
    torch.manual_seed(0)


def exactly(function, *operands, **factors):
    """Sums of small integers are exact in any order, so only the last rounding is left."""
    return function(*(x.double() for x in operands), **factors).to(operands[0].dtype)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_random_shapes_and_layouts(dtype):
    rng = random.Random(str(dtype))
    for _ in range(100):
        batch = rng.choice([[], [rng.choice([1, 2, 5])]])
        m, k, n = (rng.choice([1, rng.randint(2, 7), rng.randint(2, 40)]) for _ in range(3))
        plain, adding = (torch.bmm, torch.baddbmm) if batch else (torch.mm, torch.addmm)
        shape = [*batch, m, n]
        shapes = broadcastable(rng, shape), [*batch, m, k], [*batch, k, n]
        _, left, right = operands = [small_integers(rng, each, dtype) for each in shapes]
        factors = {"beta": rng.choice([0, 1, 3]), "alpha": rng.choice([0, 1, 1, -2])}
        out = small_integers(rng, shape, dtype, may_repeat=False)
        with torch_opw.no_fallback():
            product = plain(twin(left), twin(right))
            written = adding(*map(twin, operands), **factors, out=twin(out))
        assert torch.equal(product.cpu(), exactly(plain, left, right))
        out.copy_(exactly(adding, *operands, **factors))
        assert torch.equal(whole_buffer(written).cpu(), whole_buffer(out))


def test_only_what_cublas_cannot_read_is_copied_first():
    matrix = torch.ones(40, 40, device="opw")
    for side, is_copied in [(matrix, False), (matrix.T, False), (matrix[0].expand(40, 40), True)]:
        (step,) = torch_opw.explain(torch.mm, side, matrix).steps
        assert (step.template, step.workspace_bytes > 0) == ("cublas", is_copied)


def test_in_place_and_a_zero_beta_that_hides_nan():
    ones = torch.ones(9, 9, device="opw")
    with torch_opw.no_fallback():
        assert ((ones * 2).addmm_(ones, ones, beta=0.5).cpu() == 10).all()
        assert ((ones * torch.nan).addmm_(ones, ones, beta=0).cpu() == 9).all()


def test_a_linear_layers_gradients():
    def gradients(*inputs):
        inputs = [x.requires_grad_() for x in inputs]
        return torch.autograd.grad(torch.nn.functional.linear(*inputs).sum(), inputs)

    inputs = torch.randn(3, 5, 17), torch.randn(11, 17), torch.randn(11)
    with torch_opw.no_fallback():
        actual = gradients(*map(twin, inputs))
    torch.testing.assert_close(actual, gradients(*inputs), check_device=False)


@pytest.mark.parametrize(("inner", "dtype"), [(3, torch.int64), (0, torch.float32)])
def test_integers_and_empty_sums_fall_back(inner, dtype):
    left, right = torch.ones(2, inner, dtype=dtype), torch.ones(inner, 4, dtype=dtype)
    torch_opw.reset_fallbacks()
    assert torch.equal((left.to("opw") @ right.to("opw")).cpu(), left @ right)
    assert torch_opw.fallbacks().total() == 1
