"""From AOTAutograd's FX graph to the IR."""

import operator
from collections.abc import Collection
from typing import Any

import sympy
import torch
from torch import fx
from torch._guards import detect_fake_mode
from torch._ops import OpOverload
from torch.utils import _pytree as pytree

from opwright.compiler.graph import Effect, Graph, Node, call_node
from opwright.compiler.operations import Convert, GetItem, PythonCall
from opwright.compiler.sizes import Size, size_of
from opwright.compiler.tensor_type import KERNEL_DTYPES, TensorType
from opwright.compiler.values import (
    Argument,
    Buffer,
    Packed,
    Scalar,
    Value,
    View,
    is_constant,
    leaves,
)

aten = torch.ops.aten

# Ops whose results differ from their first argument only in geometry.
_VIEWS = frozenset(
    {
        aten._reshape_alias.default,
        aten._unsafe_view.default,
        aten.alias.default,
        aten.detach.default,
        aten.diagonal.default,
        aten.expand.default,
        aten.permute.default,
        aten.select.int,
        aten.slice.Tensor,
        aten.split.Tensor,
        aten.split_with_sizes.default,
        aten.squeeze.default,
        aten.squeeze.dim,
        aten.squeeze.dims,
        aten.t.default,
        aten.transpose.int,
        aten.unbind.int,
        aten.unfold.default,
        aten.unsqueeze.default,
        aten.view.default,
    }
)
_CONVERSIONS = (aten._local_scalar_dense.default, aten.scalar_tensor.default, aten.stack.default)
_NUMBER_KINDS = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}
# Reading one item of a vector this short reads them all, so that `tolist` waits only once.
_LONGEST_TUPLE = 64


def import_graph(module: fx.GraphModule, device_name: str, weights: Collection[int] = ()) -> Graph:
    """`weights` are the positions of inputs that seldom change."""
    graph = _Importer(module, device_name).run()
    chosen = (value for position, value in enumerate(graph.inputs) if position in weights)
    graph.weights = {value for value in chosen if isinstance(value, Buffer)}
    graph.remove_dead_nodes()
    return graph


class _Importer:
    def __init__(self, module: fx.GraphModule, device_name: str) -> None:
        self.module = module
        self.device_name = device_name
        self.graph = Graph()
        self.imported: dict[fx.Node, Argument] = {}
        self.symbols: set[sympy.Symbol] = set()

    def run(self) -> Graph:
        for node in self.module.graph.nodes:
            if node.op == "output":
                self.graph.outputs = tuple(fx.node.map_arg(node.args[0], self.imported.__getitem__))
            elif node.op == "placeholder":
                self.imported[node] = self._input(node.meta.get("val"))
            elif node.op == "get_attr":
                self.imported[node] = self._constant(operator.attrgetter(node.target)(self.module))
            else:
                self.imported[node] = self._call(node, node.meta.get("val"))
        self.graph.fake_mode = detect_fake_mode(
            [node.meta.get("val") for node in self.module.graph.find_nodes(op="placeholder")]
        )
        return self.graph

    def _input(self, example: object) -> Argument:
        value = value_like(example) or Scalar(object)
        self.graph.inputs.append(value)
        self._learn_symbols(value)
        return _as_argument(value)

    def _constant(self, constant: object) -> Argument:
        if not isinstance(constant, torch.Tensor):
            return constant
        buffer = Buffer(TensorType.of(constant))
        self.graph.constants[buffer] = constant
        return buffer

    def _call(self, node: fx.Node, example: Any) -> Argument:
        if isinstance(example, torch.SymInt) and self._is_known(size_of(example)):
            return size_of(example)
        target = node.target
        args, kwargs = self._arguments(node.args), self._arguments(node.kwargs)
        if target is operator.getitem and isinstance(args[0], tuple):
            return args[0][args[1]]
        if target is operator.getitem and isinstance(args[0], Packed):
            return self._add(Node(GetItem(args[1]), args[:1], (value_like(example),)))
        if target in _VIEWS and self._is_addressable(args[0]):
            views = self._view(node, args[0], example)
            # A slice by a data-dependent bound may have a size that only running it tells.
            if all(self._is_known(view.offset, *view.shape) for view in leaves(views)):
                return views
        if target in _CONVERSIONS and (conversion := self._conversion(node, args, example)):
            return self._add(conversion)
        if not isinstance(target, OpOverload) or not _can_dispatch(target, (args, kwargs)):
            return self._python_call(node, (args, kwargs), example)
        count = len(target._schema.returns)
        examples = [example] if count == 1 else example or [None] * count
        result = self._add(call_node(target, args, kwargs, tuple(map(value_like, examples))))
        return args[0] if target is aten.copy_.default else result

    def _arguments(self, argument: Any) -> Argument:
        if isinstance(argument, fx.Node):
            found = self.imported[argument]
            return found.base if isinstance(found, View) and found.is_whole else found
        if isinstance(argument, dict):
            return {name: self._arguments(each) for name, each in argument.items()}
        is_sequence = isinstance(argument, list | tuple)
        return tuple(map(self._arguments, argument)) if is_sequence else argument

    def _view(self, node: fx.Node, source: Argument, example: Any) -> Argument:
        if not isinstance(example, torch.Tensor):
            return tuple(self._view(node, source, each) for each in example)
        start = size_of(node.all_input_nodes[0].meta["val"].storage_offset())
        offset = size_of(source.offset + size_of(example.storage_offset()) - start)
        return View(source.base, TensorType.of(example), offset)

    def _conversion(self, node: fx.Node, args: Any, example: Any) -> Node | None:
        """Recognizes what tracing makes of `item`, `tolist` and `torch.tensor` on sizes."""
        source: Any = node.args[0]
        outputs = (value_like(example),)
        if node.target is aten._local_scalar_dense.default:
            if source.target is aten.select.int and isinstance(source.args[2], int):
                vector = self._arguments(source.args[0])
                length = vector.shape[0]
                is_short = isinstance(length, int) and length <= _LONGEST_TUPLE
                if vector.rank == 1 and is_short and vector.dtype in KERNEL_DTYPES:
                    return Node(GetItem(source.args[2] % length), (vector,), outputs)
            return Node(Convert(), args, outputs)
        if node.target is aten.scalar_tensor.default:
            if example.device.type == self.device_name and not is_constant(args[0]):
                return Node(Convert(), args[:1], outputs)
        elif all(
            each.target is aten.scalar_tensor.default and each.meta["val"].dtype == example.dtype
            for each in source
        ):
            return Node(Convert(), (self._arguments([each.args[0] for each in source]),), outputs)
        return None

    def _python_call(self, node: fx.Node, arguments: Any, example: Any) -> Argument:
        flat, structure = pytree.tree_flatten(arguments)
        variables = [position for position, leaf in enumerate(flat) if not is_constant(leaf)]
        target: Any = node.target

        def function(*values: Any) -> list[Any]:
            filled = flat.copy()
            for position, value in zip(variables, values, strict=True):
                filled[position] = value
            args, kwargs = pytree.tree_unflatten(filled, structure)
            return pytree.tree_leaves(target(*args, **kwargs))

        examples, results = pytree.tree_flatten(example)
        outputs = tuple(map(value_like, examples))
        is_pure = type(example) in _NUMBER_KINDS
        self._add(
            Node(
                PythonCall(getattr(target, "__name__", str(target)), function),
                tuple(flat[position] for position in variables),
                outputs,
                Effect.NONE if is_pure else Effect.BARRIER,
                reason="it runs in Python",
            )
        )
        return self._arguments(pytree.tree_unflatten(list(map(_as_argument, outputs)), results))

    def _add(self, node: Node) -> Argument:
        if sum(map(self._learn_symbols, node.outputs)):
            node.effect = Effect.BARRIER
        self.graph.nodes.append(node)
        results = tuple(map(_as_argument, node.outputs))
        return results[0] if len(results) == 1 else results

    def _learn_symbols(self, value: Value | None) -> bool:
        """Whether the value is the first to tell some size."""
        before = len(self.symbols)
        for size in sizes_in(value):
            self.symbols |= size.free_symbols
        return len(self.symbols) > before

    def _is_known(self, *sizes: Size) -> bool:
        """Whether they follow from the sizes of earlier values."""
        return all(isinstance(size, int) or size.free_symbols <= self.symbols for size in sizes)

    def _is_addressable(self, tensor: Argument) -> bool:
        return bool(tensor.type.is_plain and tensor.type.device.type == self.device_name)


def value_like(example: Any) -> Value | None:
    if example is None:
        return None
    if isinstance(example, torch.Tensor):
        return Buffer(TensorType.of(example))
    if isinstance(example, list | tuple):
        return Packed(tuple(map(_type_of, example)))
    size = size_of(example) if isinstance(example, torch.SymInt) else None
    kind = _NUMBER_KINDS.get(type(example), type(example))
    return Scalar(kind, size if isinstance(size, sympy.Expr) else None)


def sizes_in(value: Value | None) -> list[sympy.Expr]:
    if isinstance(value, Buffer):
        sizes = (*value.type.shape, *value.type.strides)
        return [size for size in sizes if not isinstance(size, int)]
    return [value.size] if isinstance(value, Scalar) and value.size is not None else []


def _type_of(example: object) -> "TensorType | type":
    if isinstance(example, torch.Tensor):
        return TensorType.of(example)
    return _NUMBER_KINDS.get(type(example), type(example))


def _as_argument(value: Value | None) -> Argument:
    return value.size if isinstance(value, Scalar) and value.size is not None else value


def _can_dispatch(target: OpOverload, arguments: tuple[Any, dict[str, Any]]) -> bool:
    args, kwargs = arguments
    scalars = (leaf for leaf in leaves((*args, *kwargs.values())) if isinstance(leaf, Scalar))
    return torch._C._dispatch_has_kernel(target.name()) and all(
        scalar.kind in (bool, int, float, complex) for scalar in scalars
    )
