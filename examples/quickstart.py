"""Runs a few ops on opw, checks them against the CPU, and shows how they ran and how fast."""

import torch
import torch.nn.functional as F

import torch_opw
from benchmarks.timing import race


def gated_scores(mask: torch.Tensor, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return torch.where(mask, a * F.silu(b), a).softmax(-1)


def result_and_gradients(
    mask: torch.Tensor, a: torch.Tensor, b: torch.Tensor
) -> list[torch.Tensor]:
    a, b = a.detach().requires_grad_(), b.detach().requires_grad_()
    result = gated_scores(mask, a, b)
    return [result, *torch.autograd.grad(result.square().sum(), [a, b])]


def main() -> None:
    torch.manual_seed(0)
    on_cpu = [torch.rand(1000, 1500) < 0.5, torch.randn(1000, 1500), torch.randn(1000, 1500)]
    on_opw = [tensor.to("opw") for tensor in on_cpu]

    with torch_opw.no_fallback():
        results = result_and_gradients(*on_opw)
    for actual, expected in zip(results, result_and_gradients(*on_cpu), strict=True):
        torch.testing.assert_close(actual.cpu(), expected)
    print("torch.where(mask, a * silu(b), a).softmax(-1) and its gradients match the CPU's.")
    print("Every op ran natively:\n")

    print(torch_opw.explain(gated_scores, *on_opw))

    ours, peer = race([lambda: gated_scores(*on_opw), lambda: gated_scores(*on_cpu)], rounds=21)
    print(f"\nopw {ours * 1e3:.2f} ms, CPU {peer * 1e3:.2f} ms: a speed-up of {peer / ours:.1f}x")


if __name__ == "__main__":
    main()
