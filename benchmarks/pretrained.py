"""Unmodified pretrained models and inputs for them. The first use of each downloads it."""

from typing import Any

import torch
import transformers

NAMES = {
    "distilgpt2": ("distilbert/distilgpt2", transformers.AutoModelForCausalLM),
    "distilbert": ("distilbert/distilbert-base-uncased", transformers.AutoModelForMaskedLM),
    "resnet50": ("microsoft/resnet-50", transformers.AutoModelForImageClassification),
}


def load(name: str, device: str) -> Any:
    repository, kind = NAMES[name]
    return kind.from_pretrained(repository).to(device)


def import_model_code(name: str) -> None:
    """Imports what `load` would, and takes no memory for weights."""
    repository, kind = NAMES[name]
    with torch.device("meta"):
        torch.optim.AdamW(
            kind.from_config(transformers.AutoConfig.from_pretrained(repository)).parameters()
        )


def random_batch(
    name: str, device: str, seed: int, size: int, tokens: int
) -> dict[str, torch.Tensor]:
    """With labels, so that the model returns a loss. The same values on any device."""
    generator = torch.Generator().manual_seed(seed)
    if name == "resnet50":
        batch = {
            "pixel_values": torch.randn(size, 3, 224, 224, generator=generator),
            "labels": torch.randint(1000, (size,), generator=generator),
        }
    else:
        ids = torch.randint(1000, 30_000, (size, tokens), generator=generator)
        mask = torch.ones_like(ids)
        mask[-1, tokens * 3 // 4 :] = 0
        batch = {"input_ids": ids, "attention_mask": mask, "labels": ids}
    return {key: value.to(device) for key, value in batch.items()}
