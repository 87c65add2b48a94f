"""Pretrained models match the CPU. These tests download them."""

import pytest
import torch
import transformers

import torch_opw  # noqa: F401
from benchmarks import pretrained

TEXT = (
    "The ferry left at dawn, and by noon the islands had sunk behind the horizon. "
    "Nobody on board had seen the open sea before, except the cook, who said nothing."
)


def tokens(text, device):
    tokenizer = transformers.AutoTokenizer.from_pretrained(pretrained.NAMES["distilgpt2"][0])
    return tokenizer(text, return_tensors="pt").to(device)


def assert_near(actual, expected, share):
    """By each tensor's norm, since sums in another order differ most where their terms cancel."""
    for key, reference in expected.items():
        error = (actual[key].detach().cpu() - reference.detach()).double().norm()
        assert error <= share * reference.detach().double().norm() + 1e-5, key


@pytest.mark.parametrize("name", pretrained.NAMES)
def test_outputs_and_gradients(name):
    def run(device):
        torch.manual_seed(0)
        model = pretrained.load(name, device).train()
        output = model(**pretrained.random_batch(name, device, seed=0, size=2, tokens=24))
        output.loss.backward()
        assert output.logits.device.type == device
        gradients = {key: parameter.grad for key, parameter in model.named_parameters()}
        return {
            "logits": output.logits,
            "loss": output.loss,
            **dict(model.named_buffers()),
        }, gradients

    (values, gradients), (cpu_values, cpu_gradients) = run("opw"), run("cpu")
    assert_near(values, cpu_values, 1e-4)
    # Rounding flips some of ResNet's ReLUs: the CPU's own gradients are 2% from float64's.
    assert_near(gradients, cpu_gradients, 4e-2 if name == "resnet50" else 5e-4)


def test_distilgpt2_generates_the_same_text():
    def generate(device):
        model = pretrained.load("distilgpt2", device)
        return model.generate(
            **tokens(TEXT[:24], device), max_new_tokens=30, do_sample=False
        ).tolist()

    actual = generate("opw")
    assert actual == generate("cpu")
    assert len(actual[0]) > 30


def test_distilgpt2_follows_the_cpus_loss_curve():
    def losses(device):
        torch.manual_seed(0)
        model = pretrained.load("distilgpt2", device).train()
        optimizer = torch.optim.AdamW(model.parameters(), lr=5e-5)
        batch = tokens(TEXT, device)
        for _ in range(20):
            loss = model(**batch, labels=batch.input_ids).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            yield loss.item()

    actual = list(losses("opw"))
    assert actual == pytest.approx(list(losses("cpu")), rel=1e-3)
    assert actual[-1] < actual[0] / 2
