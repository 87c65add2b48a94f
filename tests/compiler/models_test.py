"""Pretrained models, compiled, match eager on the CPU. These tests download them."""

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend

from benchmarks import pretrained


def run(model, callee, name, tokens):
    """The outputs, the gradients and the buffers, each by name."""
    batch = pretrained.random_batch(name, model.device.type, seed=0, size=2, tokens=tokens)
    batch = {key: t.to(model.dtype) if t.is_floating_point() else t for key, t in batch.items()}
    torch.manual_seed(0)
    model.zero_grad()
    with torch.set_grad_enabled(model.training):
        output = callee(**batch)
    if model.training:
        output.loss.backward()
    gradients = {key: p.grad for key, p in model.named_parameters() if model.training}
    return {"logits": output.logits, "loss": output.loss}, gradients, dict(model.named_buffers())


@torch.no_grad()
def worst_error(actual, expected):
    """Of any tensor, relative to its norm. A gradient that should be zero is only noise."""
    norms = {key: float(tensor.double().norm()) for key, tensor in expected.items()}
    floor = 1e-3 * max(norms.values(), default=0) + 1e-30
    errors = (
        float((actual[key].cpu().double() - tensor).norm()) / max(norms[key], floor)
        for key, tensor in expected.items()
    )
    return max(errors, default=0)


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("name", ["distilbert", "distilgpt2"])
def test_one_compilation_serves_every_length(name, training):
    reference, model = (pretrained.load(name, device).train(training) for device in ("cpu", "opw"))
    counter = CompileCounterWithBackend("opw")
    compiled = torch.compile(model, backend=counter, dynamic=True)
    frame_counts = set()
    for tokens in (24, 37, 9):
        sides = run(model, compiled, name, tokens), run(reference, reference, name, tokens)
        frame_counts.add(counter.frame_count)
        assert max(map(worst_error, *sides, strict=True)) < 1e-3
    assert len(frame_counts) == 1


@pytest.mark.parametrize("training", [False, True])
def test_resnet_is_as_accurate_as_the_cpu(training):
    """Rounding flips a few ReLUs, so no two float32 gradients agree well. Float64 is the judge."""

    def results(device, dtype, compile=lambda model: model):
        model = pretrained.load("resnet50", device).to(dtype).train(training)
        return run(model, compile(model), "resnet50", tokens=0)

    truth, cpu = results("cpu", torch.float64), results("cpu", torch.float32)
    ours = results("opw", torch.float32, lambda model: torch.compile(model, backend="opw"))
    errors = [list(map(worst_error, side, truth, strict=True)) for side in (ours, cpu)]
    print(errors)
    assert all(own <= 3 * theirs + 1e-5 for own, theirs in zip(*errors, strict=True))
