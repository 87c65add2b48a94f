"""Seeded random programs, with views, mutation, aliasing, casts, and empty and odd sizes.

A program is grown by running each new line on the CPU, and keeping it if that works. A value is
*exact* if every correct implementation gives it the same bits. Only those meet ops that jump, and
they are compared without tolerance.
"""

import random
import re
from dataclasses import dataclass

import torch

FLOATS = ["float32"] * 4 + ["float64", "float16", "bfloat16"]
DTYPES = [*FLOATS, "int64", "int32", "int8", "uint8", "bool"]
SIZES = [1, 2, 2, 3, 3, 4, 5, 6, 7, 17, 33, 67]

# In these, {x} and {y} are values, {d} and {e} axes of {x}, and {n} a small number.
VIEWS = [
    "{x}.transpose({d}, {e})",
    "{x}.unsqueeze({d})",
    "{x}.flatten()",
    "{x}.flatten({d})",
    "{x}.select({d}, -1)",
    "{x}.narrow({d}, 1, {x}.size({d}) - 1)",
    "{x}[..., ::2]",
    "{x}[1:]",
    "{x}.unflatten({d}, (2, -1))",
    "{x}.reshape({n}, -1)",
    "{x}.expand({n}, *{x}.shape)",
    "{x}.diagonal(0, {d}, {e})",
    "{x}.chunk(2, {d})[-1]",
    "{x}.unfold({d}, 2, 1)",
]
EXACT = [
    "{x} + {y}",
    "{x} - {y}",
    "{x} * {y}",
    "{x} * {n}",
    "{x} + 0.25",
    "{x} * 0.3",
    "-{x}",
    "{x}.clone()",
    "{x}.contiguous()",
    "{x}.to(torch.{float})",
    "{x}.to(torch.{float}).to({x}.dtype)",
    "torch.zeros_like({x}) + {y}",
    "torch.full_like({x}, {n})",
    "torch.cat([{x}, {x}], {d})",
    "{x}.flip({d})",
]
JUMPING = [
    "{x} > {y}",
    "{x} == {y}",
    "{x}.relu()",
    "{x}.abs()",
    "{x}.floor()",
    "{x}.clamp(-1, {n})",
    "{x}.clamp(0, 100).to(torch.{dtype})",
    "torch.maximum({x}, {y})",
    "torch.where({x} > 0, {y}, {n})",
    "{x}.masked_fill({y} < 0, {n})",
    "{x}.amax({d}, keepdim={keep})",
    "{x}.amin({d})",
    "{x} - {x}.amax({d}, keepdim=True)",
    "{x}.argmax({d})",
    "{x}.any({d})",
    "({x} > 0).sum({d}, keepdim={keep})",
]
ROUNDING = [
    "{x}.tanh()",
    "{x}.sigmoid()",
    "{x}.sin()",
    "F.gelu({x})",
    "F.silu({x})",
    "{x} / ({y} * {y} + 1)",
    "({x} * {x} + 1).rsqrt()",
    "{x}.sum({d}, keepdim={keep})",
    "{x}.sum()",
    "{x}.mean(({d}, -1), keepdim={keep})",
    "{x} - {x}.mean({d}, keepdim=True)",
    "{x}.sum({d}, keepdim=True).expand_as({x}) + 1",
    "{x}.var({d}, correction=0)",
    "{x}.softmax({d})",
    "{x}.log_softmax({d})",
    "F.layer_norm({x}, {x}.shape[-1:], eps=0.5)",
    "{x} @ {x}.transpose(-1, -2)",
    "F.linear({x}, {y}, {y}[..., 0])",
]
MUTATIONS = [
    "{x}.add_({y})",
    "{x}.mul_({n})",
    "{x}.copy_({y})",
    "{x}.zero_()",
    "{x}[..., :1].neg_()",
]

_LARGEST_VALUE = 100
_MOST_ELEMENTS = 40_000


@dataclass
class Program:
    source: str
    seed: int
    input_lines: list[str]
    is_dynamic: bool
    needs_gradients: bool
    tolerances: list[float]
    """For each result, and then for each input as the program leaves it."""
    gradient_tolerance: float

    def function(self):
        scope = {"torch": torch, "F": torch.nn.functional}
        exec(self.source, scope)
        return scope["program"]

    def inputs(self, device):
        return _make_inputs(self.input_lines, self.seed, device, self.needs_gradients)

    def __str__(self):
        return "\n".join(
            [f"seed {self.seed}, dynamic {self.is_dynamic}", *self.input_lines, self.source]
        )


def _make_inputs(lines, seed, device, needs_gradients):
    generator = torch.Generator().manual_seed(seed)

    def draw(shape, dtype):
        numbers = 2 * torch.randn(shape, generator=generator)
        tensor = (numbers if dtype.is_floating_point else numbers.long().abs()).to(dtype).to(device)
        return tensor.requires_grad_(needs_gradients and dtype.is_floating_point)

    scope = {"torch": torch, "draw": draw}
    exec("\n".join(lines), scope)
    return [scope[f"v{i}"] for i in range(len(lines))]


def random_program(seed):
    rng = random.Random(seed)
    while True:
        if program := _Writer(rng, seed).write():
            return program


class _Writer:
    def __init__(self, rng, seed):
        self.rng, self.seed = rng, seed
        self.needs_gradients = rng.random() < 0.35
        self.input_lines = self._input_lines()
        self.values = _make_inputs(self.input_lines, seed, "cpu", self.needs_gradients)
        self.lines = []
        # PyTorch refuses to trace a mutation through a view that repeats elements.
        self.repeating = set()
        # By storage, since a mutation reaches every view: the rounding error so far, as a scale.
        self.errors = {}

    def write(self):
        rng, count = self.rng, len(self.input_lines)
        wanted = rng.randint(3, 14)
        for _ in range(20 * wanted):
            if len(self.lines) < wanted:
                self._try_line()
        made = range(count, len(self.values))
        results = sorted({*made[-1:], *rng.sample(made, min(len(made), rng.randint(0, 3)))})
        if not results or not self._can_differentiate([self.values[i] for i in results]):
            return None
        header = f"def program({', '.join(f'v{i}' for i in range(count))}):"
        body = [*self.lines, f"return [{', '.join(f'v{i}' for i in results)}]"]
        floats = [value for value in self.values if value.is_floating_point()]
        return Program(
            "\n    ".join([header, *body]),
            self.seed,
            self.input_lines,
            rng.random() < 0.1,
            self.needs_gradients,
            [self._error(self.values[i]) for i in (*results, *range(count))],
            max([0, *map(_rounding, floats), *self.errors.values()]) * 4,
        )

    def _input_lines(self):
        rng = self.rng
        shape = [0 if rng.random() < 0.02 else rng.choice(SIZES) for _ in range(rng.randint(1, 3))]
        lines = []
        for index in range(rng.randint(1, 3)):
            own = [rng.choice([size, size, size, 1]) for size in shape[rng.choice([0, 0, 0, 1]) :]]
            dtype = f"torch.{rng.choice(DTYPES if index else FLOATS)}"
            choices = [f"draw({own}, {dtype})"] * 4
            if not self.needs_gradients and own:
                choices += [
                    f"draw({own[::-1]}, {dtype}).permute({list(range(len(own)))[::-1]})",
                    f"draw({[*own[:-1], 2 * own[-1] + 1]}, {dtype})[..., 1::2]",
                    *["v0.view(v0.shape)"] * (index > 0),
                ]
            lines.append(f"v{index} = {rng.choice(choices)}")
        return lines

    def _try_line(self):
        rng = self.rng
        kind = rng.choices([VIEWS, EXACT, JUMPING, ROUNDING, MUTATIONS], [4, 5, 3, 4, 2])[0]
        template = rng.choice(kind)
        indices = [
            max(rng.randrange(len(self.values)) for _ in range(3)),
            rng.randrange(len(self.values)),
        ]
        x, y = (self.values[i] for i in indices)
        operands = [x, y] if "{y}" in template else [x]
        error = max(map(self._error, operands))
        repeats = indices[0] in self.repeating
        if (kind is JUMPING and error) or (
            kind is MUTATIONS and (repeats or not _can_mutate(*operands))
        ):
            return
        d, e = (rng.randrange(max(x.dim(), 1)) for _ in range(2))
        text = template.format(
            x=f"v{indices[0]}",
            y=f"v{indices[1]}",
            d=d,
            e=e,
            n=rng.randint(2, 3),
            keep=rng.random() < 0.5,
            float=rng.choice(FLOATS),
            dtype=rng.choice(DTYPES),
        )
        scope = {
            "torch": torch,
            "F": torch.nn.functional,
            **{f"v{i}": v for i, v in enumerate(self.values)},
        }
        try:
            # On a copy first, so that a line that is dropped changes nothing.
            trial = {**scope, f"v{indices[0]}": x.detach().clone()}
            if kind is MUTATIONS and not _is_tame(eval(text, trial)):
                return
            result = eval(text, scope)
        except RuntimeError, IndexError, TypeError, ValueError:
            return
        if kind is not MUTATIONS and not _is_tame(result):
            return
        if result.is_floating_point() and kind is not VIEWS and (error or kind is ROUNDING):
            growth = (
                max(_size(each) for each in operands) if re.search(r"[*@]|linear", template) else 1
            )
            error = error * growth + max(map(_rounding, [result, *operands]))
        self.errors[result.untyped_storage()._cdata] = max(error, self._error(result))
        if kind is MUTATIONS:
            self.lines.append(text)
        else:
            if _shares_memory(result, x) and (repeats or re.search("unfold|expand", template)):
                self.repeating.add(len(self.values))
            self.lines.append(f"v{len(self.values)} = {text}")
            self.values.append(result)

    def _error(self, value):
        return self.errors.get(value.untyped_storage()._cdata, 0)

    def _can_differentiate(self, results):
        try:
            ends = [result.sum() for result in results if result.requires_grad]
            torch.autograd.backward(ends)
        except RuntimeError:
            return False
        return True


def _can_mutate(target, source=None):
    if source is None:
        return True
    # Neither a float beyond an integer's range nor a read of what is being written has one result.
    is_defined = target.is_floating_point() or not source.is_floating_point()
    return is_defined and not _shares_memory(source, target)


def _shares_memory(a, b):
    return a.untyped_storage()._cdata == b.untyped_storage()._cdata


def _size(tensor):
    return max(float(tensor.detach().double().abs().max()), 1) if tensor.numel() else 1


def _is_tame(tensor):
    return (
        tensor.numel() <= _MOST_ELEMENTS and tensor.dim() <= 5 and _size(tensor) <= _LARGEST_VALUE
    )


def _rounding(tensor):
    return 8 * torch.finfo(tensor.dtype).eps * _size(tensor) if tensor.is_floating_point() else 0
