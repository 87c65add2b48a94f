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


@pytest.mark.parametrize("name", pretrained.NAMES)
def test_outputs_and_gradients(name):
    def run(device):
        torch.manual_seed(0)
        model = pretrained.load(name, device).train()
        output = model(**pretrained.random_batch(name, device, seed=0, size=2, tokens=24))
        output.loss.backward()
        assert output.logits.device.type == device
        gradients = {key: parameter.grad for key, parameter in model.named_parameters()}
        return output.logits, output.loss, gradients, dict(model.named_buffers())

    torch.testing.assert_close(run("opw"), run("cpu"), check_device=False)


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
