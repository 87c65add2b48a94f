"""The graphs of the compiler's benchmark. A seed gives the same shapes and values on any device."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmarks.timing import Work

MODELS = ("distilbert", "distilgpt2", "resnet50")

Compile = Callable[[Callable[..., Any]], Callable[..., Any]]


@dataclass(frozen=True)
class Draw:
    rng: random.Random
    device: str

    def near(self, size: int) -> int:
        return self.rng.randint(size * 7 // 8, size * 9 // 8)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape).to(self.device)


def _infer(compile: Compile, function: Callable[..., Any], *inputs: Tensor) -> Work:
    compiled = compile(function)

    def work() -> object:
        with torch.no_grad():
            return compiled(*inputs)

    return work


def _train(
    compile: Compile, function: Callable[..., Any], seed: Tensor | None, *inputs: Tensor
) -> Work:
    compiled = compile(function)
    leaves = [each.requires_grad_() for each in inputs if each.is_floating_point()]
    return lambda: torch.autograd.grad(compiled(*inputs), leaves, seed)


def select_chain(draw: Draw, compile: Compile) -> Work:
    def function(mask: Tensor, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
        return torch.where(mask, a * b + c, a * 0.5)

    shape = draw.near(2000), draw.near(2000)
    return _infer(
        compile, function, draw.normal(*shape) > 0, *(draw.normal(*shape) for _ in range(3))
    )


def lstm_cell(draw: Draw, compile: Compile) -> Work:
    def function(from_input: Tensor, from_state: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        admit, keep, candidate, emit = (from_input + from_state).chunk(4, 1)
        cell = keep.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
        return emit.sigmoid() * cell.tanh(), cell

    rows = draw.near(256)
    return _infer(
        compile, function, draw.normal(rows, 4096), draw.normal(rows, 4096), draw.normal(rows, 1024)
    )


def bias_gelu(draw: Draw, compile: Compile) -> Work:
    return _infer(
        compile,
        lambda x, bias: F.gelu(x + bias),
        draw.normal(draw.near(1000), 3072),
        draw.normal(3072),
    )


def swiglu_training(draw: Draw, compile: Compile) -> Work:
    shape = draw.near(500), 2816
    return _train(
        compile, lambda gate, up: F.silu(gate) * up, *(draw.normal(*shape) for _ in range(3))
    )


def rms_norm(draw: Draw, compile: Compile) -> Work:
    def function(x: Tensor, weight: Tensor) -> Tensor:
        return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * weight

    return _infer(compile, function, draw.normal(draw.near(1000), 2048), draw.normal(2048))


def layer_norm_training(draw: Draw, compile: Compile) -> Work:
    def function(x: Tensor, skip: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return F.layer_norm(x + skip, weight.shape, weight, bias)

    shape = 8, draw.near(250), 768
    return _train(
        compile,
        function,
        *(draw.normal(*shape) for _ in range(3)),
        draw.normal(768),
        draw.normal(768),
    )


def masked_softmax(draw: Draw, compile: Compile) -> Work:
    def function(scores: Tensor, mask: Tensor) -> Tensor:
        return (scores * 0.125).masked_fill(mask, -1e9).softmax(-1)

    tokens = draw.near(256)
    return _infer(
        compile, function, draw.normal(4, 12, tokens, tokens), draw.normal(4, 1, 1, tokens) > 1
    )


def cross_entropy_training(draw: Draw, compile: Compile) -> Work:
    rows, classes = draw.near(250), draw.near(32_000)
    labels = torch.randint(classes, (rows,)).to(draw.device)
    return _train(compile, F.cross_entropy, None, draw.normal(rows, classes), labels)


def adamw_step(draw: Draw, compile: Compile) -> Work:
    width = draw.near(512)
    shapes = [(4 * width, width), (4 * width,), (width, 4 * width), (width,)] * 2
    parameters = [nn.Parameter(draw.normal(*shape)) for shape in shapes]
    for parameter in parameters:
        parameter.grad = draw.normal(*parameter.shape)
    optimizer = torch.optim.AdamW(parameters)
    step = compile(lambda: optimizer.step())  # noqa: PLW0108 - a frame of its own for each side.

    def work() -> object:
        step()
        return parameters

    return work


def mlp(draw: Draw, compile: Compile) -> Work:
    model = nn.Sequential(nn.Linear(768, 3072), nn.GELU(), nn.Linear(3072, 768)).to(draw.device)
    return _infer(compile, lambda x: model(x) + x, draw.normal(2, draw.near(100), 768))


def attention(draw: Draw, compile: Compile) -> Work:
    def function(query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
        scores = query @ key.transpose(-1, -2) / math.sqrt(query.size(-1)) + mask
        return scores.softmax(-1) @ value

    tokens = draw.near(256)
    mask = -1e9 * (draw.normal(2, 1, 1, tokens) > 1)
    return _infer(compile, function, *(draw.normal(2, 12, tokens, 64) for _ in range(3)), mask)


def convolution_block(draw: Draw, compile: Compile) -> Work:
    def layer(inputs: int, outputs: int, size: int) -> nn.Module:
        convolution = nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False)
        return nn.Sequential(convolution, nn.BatchNorm2d(outputs))

    layers = layer(256, 64, 1), nn.ReLU(), layer(64, 64, 3), nn.ReLU(), layer(64, 256, 1)
    model, side = nn.Sequential(*layers).eval().to(draw.device), draw.near(56)
    return _infer(compile, lambda x: (model(x) + x).relu(), draw.normal(4, 256, side, side))


def _model(name: str, draw: Draw, compile: Compile) -> Work:
    from benchmarks import pretrained

    model = pretrained.load(name, draw.device).eval()
    batch = pretrained.random_batch(name, draw.device, seed=0, size=2, tokens=draw.near(110))
    del batch["labels"]
    return _infer(compile, lambda: model(**batch).logits)


GRAPHS = {
    build.__name__: build
    for build in (
        select_chain,
        lstm_cell,
        bias_gelu,
        swiglu_training,
        rms_norm,
        layer_norm_training,
        masked_softmax,
        cross_entropy_training,
        adamw_step,
        mlp,
        attention,
        convolution_block,
    )
}
# Inductor may freeze the weights of these.
WITH_WEIGHTS = ("mlp", "convolution_block", *MODELS)


def build(name: str, seed: int, device: str, compile: Compile) -> Work:
    torch.manual_seed(seed)
    draw = Draw(random.Random(f"{name} {seed}"), device)
    return _model(name, draw, compile) if name in MODELS else GRAPHS[name](draw, compile)
