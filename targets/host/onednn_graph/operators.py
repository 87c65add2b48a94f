"""Turns a node into an op of oneDNN Graph."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch._ops import OpOverload

from opwright.compiler import DeclinedError
from opwright.compiler.graph import Node
from opwright.compiler.values import Argument, Tensor, is_constant
from opwright.targets.host.onednn_graph.api import Attribute, AttributeValue, Kind

aten = torch.ops.aten

Arguments = Mapping[str, Argument]
Reader = Callable[[Arguments], AttributeValue]


@dataclass(frozen=True)
class Rule:
    kind: Kind
    inputs: tuple[str, ...]
    """Arguments by name, in oneDNN's order. Those that are absent are skipped."""
    attributes: Mapping[Attribute, Reader] = field(default_factory=dict)
    requires: Mapping[str, object] = field(default_factory=dict)
    """Arguments that must have these values."""

    @property
    def is_heavy(self) -> bool:
        """Only a partition with such an op is better than a fused kernel of ours."""
        return self.kind in (Kind.MATMUL, Kind.CONVOLUTION)


def _read(name: str, kind: Callable[[Any], AttributeValue]) -> Reader:
    def read(arguments: Arguments) -> AttributeValue:
        if not is_constant(arguments[name]):
            raise DeclinedError(f"its {name} varies")
        return kind(arguments[name])

    return read


def _per_axis(name: str) -> Reader:
    def read(arguments: Arguments) -> AttributeValue:
        values: Any = _read(name, list)(arguments)
        return list(values * (arguments["input"].rank - 2) if len(values) == 1 else values)

    return read


def _always(value: AttributeValue) -> Reader:
    return lambda _: value


_BINARY = ("self", "other")
_GELU_MODES = {"none": "gelu_erf", "tanh": "gelu_tanh"}

# Batch norm is left out: oneDNN folds it into the weights by reference code, which takes seconds.
RULES: dict[OpOverload | None, Rule] = {
    aten.mm.default: Rule(Kind.MATMUL, ("self", "mat2")),
    aten.bmm.default: Rule(Kind.MATMUL, ("self", "mat2")),
    aten.matmul.default: Rule(Kind.MATMUL, _BINARY),
    aten.addmm.default: Rule(
        Kind.MATMUL, ("mat1", "mat2", "self"), requires={"alpha": 1, "beta": 1}
    ),
    aten.linear.default: Rule(
        Kind.MATMUL, ("input", "weight", "bias"), {Attribute.TRANSPOSE_B: _always(True)}
    ),
    aten.convolution.default: Rule(
        Kind.CONVOLUTION,
        ("input", "weight", "bias"),
        {
            Attribute.STRIDES: _per_axis("stride"),
            Attribute.PADS_BEGIN: _per_axis("padding"),
            Attribute.PADS_END: _per_axis("padding"),
            Attribute.DILATIONS: _per_axis("dilation"),
            Attribute.GROUPS: _read("groups", int),
            Attribute.DATA_FORMAT: _always("NCX"),
            Attribute.WEIGHTS_FORMAT: _always("OIX"),
        },
        requires={"transposed": False},
    ),
    aten.add.Tensor: Rule(Kind.ADD, _BINARY, requires={"alpha": 1}),
    aten.sub.Tensor: Rule(Kind.SUBTRACT, _BINARY, requires={"alpha": 1}),
    aten.mul.Tensor: Rule(Kind.MULTIPLY, _BINARY),
    aten.div.Tensor: Rule(Kind.DIVIDE, _BINARY),
    # oneDNN's own ReLU turns NaN into zero. A negative alpha makes the zeros positive.
    aten.relu.default: Rule(Kind.ELU, ("self",), {Attribute.ALPHA: _always(-0.0)}),
    aten.gelu.default: Rule(
        Kind.GELU, ("self",), {Attribute.MODE: _read("approximate", _GELU_MODES.__getitem__)}
    ),
    aten.sigmoid.default: Rule(Kind.SIGMOID, ("self",)),
    aten.tanh.default: Rule(Kind.TANH, ("self",)),
    aten._softmax.default: Rule(Kind.SOFTMAX, ("self",), {Attribute.AXIS: _read("dim", int)}),
}


@dataclass(frozen=True)
class Operator:
    node: Node
    rule: Rule
    inputs: list[Tensor | float]
    attributes: dict[Attribute, AttributeValue]


def operator_for(node: Node) -> Operator:
    rule, arguments = RULES[node.target], node.named_arguments
    for name, value in rule.requires.items():
        if arguments[name] != value:
            raise DeclinedError(f"its {name} is not {value}")
    inputs = [arguments[name] for name in rule.inputs if arguments[name] is not None]
    if not all(isinstance(each, Tensor | int | float) for each in inputs):
        raise DeclinedError("one of its numbers varies")
    return Operator(
        node, rule, inputs, {name: read(arguments) for name, read in rule.attributes.items()}
    )
