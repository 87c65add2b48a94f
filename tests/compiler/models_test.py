"""Pretrained models, compiled, match eager on the CPU. These tests download them."""

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend

from benchmarks import pretrained


def assert_near(actual, expected, tolerance):
    """By the norm of the error, since single elements of a deep model's gradient are noise."""
    scale = max(float(tensor.norm()) for tensor in expected.values())
    for name, theirs in expected.items():
        error = float((actual[name].cpu() - theirs).norm())
        assert error <= tolerance * max(float(theirs.norm()), 1e-3 * scale), name


def run(model, callee, name, tokens):
    device = model.device.type
    torch.manual_seed(0)
    model.zero_grad()
    with torch.set_grad_enabled(model.training):
        output = callee(**pretrained.random_batch(name, device, seed=0, size=2, tokens=tokens))
    if model.training:
        output.loss.backward()
    results = {"logits": output.logits.detach(), "loss": output.loss.detach()}
    gradients = {key: p.grad for key, p in model.named_parameters() if p.grad is not None}
    return results, gradients, {key: buffer.float() for key, buffer in model.named_buffers()}


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("name", pretrained.NAMES)
def test_outputs_and_gradients(name, training):
    reference, model = (pretrained.load(name, device).train(training) for device in ("cpu", "opw"))
    has_tokens = name != "resnet50"
    counter = CompileCounterWithBackend("opw")
    compiled = torch.compile(model, backend=counter, dynamic=has_tokens)
    frame_counts = set()
    for tokens in (24, 37, 9) if has_tokens else (0,):
        actual, expected = (
            run(model, compiled, name, tokens),
            run(reference, reference, name, tokens),
        )
        frame_counts.add(counter.frame_count)
        assert len(actual[1]) == len(expected[1]) > -1 + training
        for ours, theirs, tolerance in zip(actual, expected, (1e-4, 1e-3, 1e-4), strict=True):
            if theirs:
                assert_near(ours, theirs, tolerance)
    assert len(frame_counts) == 1
