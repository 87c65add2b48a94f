"""Runs mul and where on opw, checks them against the CPU, and shows how they ran and how fast."""

import torch

import torch_opw
from benchmarks.timing import race


def gated_product(mask: torch.Tensor, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return torch.where(mask, a * b, a)


def result_and_gradients(
    mask: torch.Tensor, a: torch.Tensor, b: torch.Tensor
) -> list[torch.Tensor]:
    a, b = a.detach().requires_grad_(), b.detach().requires_grad_()
    result = gated_product(mask, a, b)
    return [result, *torch.autograd.grad(result, [a, b], torch.ones_like(result))]


def main() -> None:
    torch.manual_seed(0)
    on_cpu = [torch.rand(1000, 1500) < 0.5, torch.randn(1000, 1500), torch.randn(1000, 1500)]
    on_opw = [tensor.to("opw") for tensor in on_cpu]

    torch_opw.reset_fallbacks()
    results = result_and_gradients(*on_opw)
    fallbacks = torch_opw.fallbacks()
    if any(op.startswith(("aten::mul", "aten::where")) for op in fallbacks):
        raise SystemExit(f"mul or where fell back: {fallbacks}")
    for actual, expected in zip(results, result_and_gradients(*on_cpu), strict=True):
        torch.testing.assert_close(actual.cpu(), expected, rtol=0, atol=0)
    print("torch.where(mask, a * b, a) and its gradients on opw equal the CPU's.")
    print(f"mul and where ran natively. Other ops that ran on the CPU: {dict(fallbacks)}\n")

    print(torch_opw.explain(gated_product, *on_opw))

    ours, peer = race([lambda: gated_product(*on_opw), lambda: gated_product(*on_cpu)], rounds=21)
    print(f"\nopw {ours * 1e3:.2f} ms, CPU {peer * 1e3:.2f} ms: a speed-up of {peer / ours:.1f}x")


if __name__ == "__main__":
    main()
