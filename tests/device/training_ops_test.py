"""Embeddings, the negative log-likelihood and dropout match the CPU's."""

import pytest
import torch
import torch.nn.functional as F

from tests.device.support import COMMON, FLOATS, assert_same_bits, random_shape, strided, twin

pytestmark = pytest.mark.usefixtures("host_kernels")


def on_both(function, *operands):
    return function(*(None if x is None else twin(x) for x in operands)), function(*operands)


@pytest.mark.parametrize("dtype", COMMON)
def test_index_select(rng, dtype):
    for _ in range(30):
        table = strided(rng, [size or 1 for size in random_shape(rng)] or [3], dtype)
        axis = rng.randrange(-table.dim(), table.dim())
        indices = torch.randint(table.shape[axis], (rng.randint(0, 40),))
        indices = indices.to(rng.choice([torch.int32, torch.int64]))[:: rng.randint(1, 2)]
        actual = twin(table).index_select(axis, twin(indices))
        assert_same_bits(actual, table.index_select(axis, indices))


@pytest.mark.parametrize("index", [-1, 4])
def test_an_index_out_of_range_raises(index):
    table, indices = torch.ones(4, 4, device="opw"), torch.tensor([0, index, 1, 2], device="opw")
    with pytest.raises(IndexError, match="index out of range in self"):
        F.embedding(indices, table)
    with pytest.raises(IndexError, match=f"Target {index} is out of bounds"):
        F.nll_loss(table, indices)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("options", [{}, {"padding_idx": 2}, {"scale_grad_by_freq": True}])
@pytest.mark.parametrize("width", [5, 1500])
def test_embedding_gradient(dtype, options, width):
    def gradient(table, indices, cotangent):
        rows = F.embedding(indices, table.requires_grad_(), **options)
        return torch.autograd.grad(rows, table, cotangent)[0].cpu()

    table, cotangent = torch.randn(50, width).to(dtype), torch.randn(4, 30, width).to(dtype)
    actual, expected = on_both(gradient, table, torch.randint(50, (4, 30)), cotangent)
    torch.testing.assert_close(actual, expected, rtol=0, atol=16 * torch.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
@pytest.mark.parametrize("rows", [(), (0,), (3,), (700,)])
def test_nll_loss(rng, dtype, reduction, rows):
    def loss_and_gradient(scores, targets, weights):
        scores = scores.detach().requires_grad_()
        loss = F.nll_loss(scores, targets, weights, ignore_index=1, reduction=reduction)
        return loss.cpu(), torch.autograd.grad(loss, scores, torch.full_like(loss, 2))[0].cpu()

    scores = -torch.rand(*rows, 200).to(dtype)[..., :: rng.randint(1, 2)]
    scores[..., 1] = -torch.inf
    for weights in (None, torch.rand(scores.shape[-1]).to(dtype)):
        actual, expected = on_both(loss_and_gradient, scores, torch.randint(9, rows), weights)
        tolerance = 8 * torch.finfo(dtype).eps
        torch.testing.assert_close(actual, expected, rtol=tolerance, atol=1e-7, equal_nan=True)


@pytest.mark.parametrize("dtype", [torch.bool, torch.int32, *FLOATS])
def test_bernoulli_draws_the_cpus_numbers_and_leaves_its_state(rng, dtype):
    for count in (0, 1, 311, 312, 313, 100_001):
        views = [strided(rng, shape, dtype, may_repeat=False) for shape in ([count], [7, 5, 9])]
        torch.manual_seed(count)
        for view in views:
            probability = rng.choice([0, 1, 0.1, 0.9, rng.random()])
            assert_same_bits(twin(view).bernoulli_(probability), view.bernoulli_(probability))
        assert torch.equal(torch.opw.get_rng_state(), torch.get_rng_state())


def test_a_draw_may_straddle_two_blocks_of_the_generator():
    torch.empty(1, dtype=torch.int32).random_()  # Takes one word, where a draw takes two.
    generator = torch.Generator("opw").set_state(torch.get_rng_state())
    actual = torch.empty(2000, device="opw").bernoulli_(0.5, generator=generator)
    assert_same_bits(actual, torch.empty(2000).bernoulli_(0.5))


def test_dropout_and_its_gradient():
    def dropped(x):
        torch.manual_seed(1)
        x = x.detach().requires_grad_()
        result = F.dropout(x, 0.3)
        return result.cpu(), torch.autograd.grad(result, x, x.detach())[0].cpu()

    torch.testing.assert_close(*on_both(dropped, torch.randn(30, 70)))
