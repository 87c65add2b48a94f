"""Whole models in eager float32, on opw against the CPU."""

import argparse
import random

import torch

import torch_opw  # noqa: F401
from benchmarks import pretrained
from benchmarks.machine import describe_machine
from benchmarks.timing import Work, race


def _work(name: str, device: str, trains: bool, seed: int) -> Work:
    rng = random.Random(seed)
    model = pretrained.load(name, device).train(trains)
    batch = pretrained.random_batch(name, device, seed, rng.randint(2, 3), rng.randint(60, 130))
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)

    @torch.no_grad()
    def infer() -> float:
        return float(model(**batch).loss)

    def train() -> float:
        loss = model(**batch).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return float(loss.detach())

    return train if trains else infer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="draws the batch's size and length")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--models", nargs="+", choices=pretrained.NAMES, default=list(pretrained.NAMES)
    )
    options = parser.parse_args()
    print(f"{describe_machine()}, seed {options.seed}")
    for name in options.models:
        for task in ("inference", "training"):
            sides = [
                _work(name, device, task == "training", options.seed) for device in ("opw", "cpu")
            ]
            torch.manual_seed(options.seed)
            torch.testing.assert_close(sides[0](), sides[1](), rtol=1e-4, atol=0)
            ours, peer = race(sides, options.rounds)
            print(
                f"{name:11} {task:10} {ours * 1e3:7.0f} ms against {peer * 1e3:7.0f}: "
                f"{ours / peer:.2f}x the CPU's time",
                flush=True,
            )


if __name__ == "__main__":
    main()
