"""Fused attention and its gradients match the CPU's."""

import pytest
import torch
import torch.nn.functional as F

import torch_opw
from tests.device.support import FLOATS, significant_strides, twin

pytestmark = pytest.mark.usefixtures("host_kernels")
TOLERANCES = {torch.float16: 4e-3, torch.bfloat16: 3e-2, torch.float32: 1e-5, torch.float64: 1e-12}


def attend(operands, cotangent, mask, **options):
    operands = [operand.detach().requires_grad_() for operand in operands]
    result = F.scaled_dot_product_attention(*operands, mask, enable_gqa=True, **options)
    return result, *torch.autograd.grad(result, operands, cotangent)


def heads(rng, shape, dtype):
    tensor = torch.randn(shape).to(dtype)
    return tensor.transpose(1, 2).contiguous().transpose(1, 2) if rng.random() < 0.5 else tensor


def random_mask(rng, scores, dtype):
    shape = [rng.choice([1, size, size]) for size in scores][rng.choice([0, 2]) :]
    is_seen = torch.rand(shape) < 0.7
    if rng.random() < 0.5:
        return is_seen
    return torch.randn(shape).to(dtype).masked_fill(~is_seen, -torch.inf)


@pytest.mark.parametrize("dtype", FLOATS)
def test_random_shapes_masks_and_groups(rng, dtype):
    for _ in range(20):
        batch, key_heads, group = (rng.randint(1, 3) for _ in range(3))
        queries, keys = (
            rng.choice([1, rng.randint(2, 20), rng.randint(50, 260)]) for _ in range(2)
        )
        width = rng.choice([1, 7, 32])
        query, cotangent = (
            heads(rng, (batch, key_heads * group, queries, width), dtype) for _ in range(2)
        )
        operands = [query, *(heads(rng, (batch, key_heads, keys, width), dtype) for _ in range(2))]
        kind = rng.choice(["plain", "causal", "masked", "masked"])
        mask = random_mask(rng, [*query.shape[:3], keys], dtype) if kind == "masked" else None
        options = {"is_causal": kind == "causal", "scale": rng.choice([None, 0.3])}

        placed = list(map(twin, operands)), twin(cotangent), None if mask is None else twin(mask)
        explanation = torch_opw.explain(attend, *placed, **options)
        assert {"Attention", "AttentionBackward"} <= {step.op for step in explanation.steps}
        references = attend(operands, cotangent, mask, **options)
        scale = max(1, *(float(reference.detach().abs().max()) for reference in references))
        for actual, expected in zip(explanation.result, references, strict=True):
            torch.testing.assert_close(
                actual.cpu(), expected, rtol=0, atol=TOLERANCES[dtype] * scale
            )
            assert significant_strides(actual) == significant_strides(expected)


def test_large_scores_do_not_overflow_and_nan_spreads():
    query, key, value = (100 * torch.randn(1, 2, 40, 16) for _ in range(3))
    query[0, 0, 3, 0] = key[0, 1, 5, 0] = torch.nan
    actual = F.scaled_dot_product_attention(*map(twin, (query, key, value))).cpu()
    expected = torch.softmax(query @ key.mT / 4, -1) @ value
    torch.testing.assert_close(actual, expected, equal_nan=True, rtol=1e-2, atol=1)
