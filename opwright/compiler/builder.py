"""Builds the small graph that takes an op's place, inferring shapes, dtypes and formats."""

import dataclasses
from collections.abc import Collection, Sequence
from typing import Any

import sympy
import torch
from torch._ops import OpOverload
from torch._subclasses.fake_tensor import FakeTensorMode, unset_fake_temporarily

from opwright import ir
from opwright.compiler.device import Device
from opwright.compiler.graph import Effect, Graph, Node, call_node
from opwright.compiler.importer import value_like
from opwright.compiler.operations import Compute
from opwright.compiler.sizes import Size
from opwright.compiler.tensor_type import HOST, KERNEL_DTYPES, TORCH_DTYPES, TensorType
from opwright.compiler.tracing import (
    DeclinedError,
    compute_type_for,
    fitting_modes,
    number_dtype,
    trace,
)
from opwright.compiler.values import (
    Argument,
    Buffer,
    Packed,
    Scalar,
    Tensor,
    View,
    tensors_in,
    view_of,
)
from opwright.ir.parameters import Role

Axes = int | Sequence[int] | None


@ir.elementwise(ir.ALL_TYPES)
def copy(x: ir.Value) -> ir.Value:
    return x


def axis_list(axes: Axes, rank: int) -> tuple[int, ...]:
    """Sorted, and none negative. None means every axis."""
    if axes is None or rank == 0:
        return tuple(range(rank))
    return tuple(sorted({axis % rank for axis in ([axes] if isinstance(axes, int) else axes)}))


def other_axes(axes: Axes, rank: int) -> tuple[int, ...]:
    return tuple(sorted(set(range(rank)) - set(axis_list(axes, rank))))


class Builder:
    """An expander's view of one node, and what it adds in that node's place."""

    def __init__(self, graph: Graph, device: Device, node: Node, used: Collection[object]) -> None:
        self.target = device
        assert node.target is not None
        self.op = node.target
        named = node.named_arguments
        self.inputs = [tensor.type for tensor in tensors_in(node.arguments)]
        self.attributes = {name: each for name, each in named.items() if not tensors_in(each)}
        self.outputs: list[Any] = [kind for output in node.outputs for kind in _types_of(output)]
        """A type for each result, or None for one that is absent."""
        self.is_used = [out in used for out in node.outputs for _ in _types_of(out)]
        self.nodes: list[Node] = []
        self.constants: dict[Buffer, torch.Tensor] = {}
        self._graph = graph
        self._unviewed: set[Buffer] = set()
        devices = (
            kind.device for kind in (*self.outputs, *self.inputs) if isinstance(kind, TensorType)
        )
        self._device = next(devices, HOST)

    def apply(
        self, definition: ir.Definition | str, *inputs: Argument, **attributes: Argument
    ) -> Any:
        """The result of a definition, or a tuple of them. A name is one of the target's.

        `dtype` overrides the compute type. A row program also takes `dim` and `keepdim`.
        """
        if isinstance(definition, str):
            if definition not in self.target.definitions:
                raise DeclinedError(f"the target has no definition {definition}")
            definition = self.target.definitions[definition]
        names = [parameter.name for parameter in definition.inputs]
        if len(inputs) > len(names):
            raise DeclinedError(f"{definition.name} has only {len(names)} inputs")
        arguments = {**attributes, **dict(zip(names, inputs, strict=False))}
        program, operands = self._trace(definition, arguments)
        domain = self._broadcast(operands)
        axes = None
        if definition.is_rowwise:
            dim = attributes.get("dim")
            axes = axis_list(
                None if dim == () and definition.no_axes_means_all else dim, domain.rank
            )
        results = self._compute(definition.name, program, operands, domain, axes)
        if axes is not None and not attributes.get("keepdim"):
            per_row = (output.scope is not ir.Scope.ELEMENT for output in program.outputs)
            results = [
                self.remove_dims(result, axes) if is_per_row else result
                for result, is_per_row in zip(results, per_row, strict=True)
            ]
        return results[0] if len(results) == 1 else tuple(results)

    def copy(self, source: Argument, like: TensorType) -> Tensor:
        """A tensor or a number, converted and broadcast to a new tensor of that type."""
        program, operands = self._trace(copy, {"x": source, "dtype": like.dtype})
        self._check(like)
        result = Buffer(like)
        self.nodes.append(Node(Compute("copy", program, like.shape), operands, (result,)))
        return result

    def call(
        self, op: OpOverload, *args: Argument, like: TensorType | None = None, **kwargs: Argument
    ) -> Any:
        """Another of PyTorch's ops, which is expanded in turn. `like` is its result's type."""
        outputs = (Buffer(like),) if like else self._infer(op, args, kwargs)
        node = call_node(op, args, kwargs, outputs if op._schema.returns else ())
        if not op._schema.returns:
            # No size of the graph's relies on a check that an expander adds.
            node.effect = Effect.ORDERED
        self.nodes.append(node)
        return outputs[0] if len(outputs) == 1 else outputs

    def arange(self, count: Size, dtype: torch.dtype) -> Tensor:
        kind = TensorType.dense([count], dtype, self._device)
        if not isinstance(count, int):
            options = {"dtype": dtype, "device": self._device}
            result: Tensor = self.call(torch.ops.aten.arange.default, count, like=kind, **options)
            return result
        buffer = Buffer(kind)
        with unset_fake_temporarily():
            self.constants[buffer] = torch.arange(count, dtype=dtype, device=HOST).to(self._device)
        return buffer

    def view(
        self, x: Tensor, shape: Sequence[Size], strides: Sequence[Size], offset: Size = 0
    ) -> Tensor:
        self._unviewed.discard(x.base)
        return view_of(x, tuple(shape), tuple(strides), offset)

    def reshape(self, x: Tensor, shape: Sequence[Size]) -> Tensor:
        if x.type.reshaped(shape) is None:
            x = self.copy(x, TensorType.dense(x.shape, x.dtype, x.type.device))
        reshaped = x.type.reshaped(shape)
        if reshaped is None:
            raise DeclinedError(f"{x.type} is not known to have the shape {list(shape)}")
        return self.view(x, shape, reshaped.strides)

    def insert_dims(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        """Adds axes of size 1, at these places in the result."""
        shape, strides = list(x.shape), list(x.type.strides)
        for axis in axis_list(axes, x.rank + len(axes)):
            shape.insert(axis, 1)
            strides.insert(axis, 1)
        return self.view(x, shape, strides)

    def remove_dims(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        kept = other_axes(axes, x.rank)
        return self.view(x, [x.shape[a] for a in kept], [x.type.strides[a] for a in kept])

    def as_outputs(self, *results: Tensor | None) -> tuple[Tensor | None, ...]:
        """Gives each result the dtype and layout that the op promises, at no cost once fused."""
        return tuple(
            None if result is None or like is None else self.arrange(result, like)
            for result, like in zip(results, self.outputs, strict=True)
        )

    def arrange(self, x: Tensor, like: TensorType) -> Tensor:
        """`x` with the dtype and strides of `like`. A wrong shape is for the checks to find."""
        if x.shape != like.shape or (x.dtype == like.dtype and x.type.has_strides(like.strides)):
            return x
        if x in self._unviewed and x.dtype == like.dtype:
            assert isinstance(x, Buffer)
            self._check(like)
            self._unviewed.remove(x)
            x.type = like
            return x
        return self.copy(x, like)

    def _trace(
        self, definition: ir.Definition, arguments: dict[str, Argument]
    ) -> tuple[ir.Graph, tuple[Argument, ...]]:
        promoted = [
            arguments[parameter.name]
            for parameter in definition.inputs
            if parameter.role in (Role.PROMOTED, Role.UNROUNDED, Role.ANY_TYPE)
            and arguments.get(parameter.name) is not None
        ]
        for tensor in tensors_in(tuple(arguments.values())):
            if tensor.type.device != HOST or tensor.rank > 0 or tensor.dtype not in KERNEL_DTYPES:
                self._check_input(tensor.type)
        for mode in fitting_modes(definition, arguments):
            dtype = arguments.get("dtype") or compute_type_for(
                mode.promotion, self._broadcast(promoted).dtype
            )
            compute_type = KERNEL_DTYPES.get(dtype)
            if compute_type is None or compute_type not in definition.dtypes:
                raise DeclinedError(f"{definition.name} is not defined for {dtype}")
            numbers = (mode.fixed.get(name) for name in definition.special)
            if all(compute_type.holds(n) for n in numbers if isinstance(n, int | float)):
                operands = {
                    p.name: arguments[p.name] for p in definition.inputs if p.name not in mode.fixed
                }
                return trace(definition, mode, compute_type, operands), tuple(operands.values())
        raise DeclinedError(f"{definition.name} is not defined for these arguments")

    def _broadcast(self, operands: Sequence[Argument]) -> TensorType:
        kinds = (each.type if isinstance(each, Tensor) else number_dtype(each) for each in operands)
        try:
            return self.target.infer_broadcast(tuple(kinds), self._device)
        except ValueError as error:
            raise DeclinedError(str(error)) from None

    def _compute(
        self,
        name: str,
        program: ir.Graph,
        operands: tuple[Argument, ...],
        domain: TensorType,
        axes: tuple[int, ...] | None,
    ) -> list[Tensor]:
        self._check_input(domain)
        row_shape = [1 if axis in (axes or ()) else size for axis, size in enumerate(domain.shape)]
        results = tuple(
            Buffer(
                dataclasses.replace(domain, dtype=TORCH_DTYPES[output.dtype])
                if axes is None or output.scope is ir.Scope.ELEMENT
                else TensorType.dense(row_shape, TORCH_DTYPES[output.dtype], domain.device)
            )
            for output in program.outputs
        )
        self._unviewed.update(results)
        self.nodes.append(Node(Compute(name, program, domain.shape, axes), operands, results))
        return list(results)

    def _check_input(self, kind: TensorType) -> None:
        if kind.device != self._device or kind.device.type != self.target.name:
            raise DeclinedError(f"a tensor is on {kind.device}")
        if not kind.is_plain or kind.dtype not in KERNEL_DTYPES:
            raise DeclinedError(f"kernels take only real, strided tensors, not {kind}")
        if 0 in kind.shape:
            raise DeclinedError("a tensor is empty")

    def _check(self, result: TensorType) -> None:
        self._check_input(result)
        if not result.is_dense:
            raise DeclinedError("its result would have gaps or repeats")

    def _infer(
        self, op: OpOverload, args: Argument, kwargs: dict[str, Argument]
    ) -> tuple[Any, ...]:
        if not op._schema.returns:
            return ()
        mode = self._graph.fake_mode or FakeTensorMode()

        def example(argument: Argument) -> Any:
            if isinstance(argument, Tensor):
                kind = argument.type
                sizes, strides = example(kind.shape), example(kind.strides)
                return torch.empty_strided(sizes, strides, dtype=kind.dtype, device=kind.device)
            if isinstance(argument, sympy.Expr) and mode.shape_env is not None:
                return mode.shape_env.create_symintnode(argument, hint=None)
            if isinstance(argument, Scalar):
                return argument.kind(1)
            return list(map(example, argument)) if isinstance(argument, tuple | list) else argument

        with mode:
            result = op(*example(args), **{name: example(each) for name, each in kwargs.items()})
        return tuple(map(value_like, result if len(op._schema.returns) > 1 else [result]))


def _types_of(output: object) -> Sequence[object]:
    if isinstance(output, Packed):
        return output.elements
    return [output.type if isinstance(output, Buffer | View) else None]
