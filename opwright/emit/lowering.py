"""A graph's primitives as LLVM instructions on vectors of any length."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from llvmlite import ir as llvm

from opwright.emit import narrow_floats
from opwright.emit.control_flow import phis
from opwright.ir import DType, Graph, Primitive, Value, where
from opwright.ir.dtypes import Kind

# IRBuilder's method for each kind of operand: bool, unsigned, signed, float.
_BINARY = {
    Primitive.ADD: ("or_", "add", "add", "fadd"),
    Primitive.SUBTRACT: ("", "sub", "sub", "fsub"),
    Primitive.MULTIPLY: ("and_", "mul", "mul", "fmul"),
    Primitive.DIVIDE: ("", "", "", "fdiv"),
    Primitive.AND: ("and_", "and_", "and_", ""),
    Primitive.OR: ("or_", "or_", "or_", ""),
    Primitive.XOR: ("xor", "xor", "xor", ""),
    Primitive.SHIFT_LEFT: ("", "shl", "shl", ""),
    Primitive.SHIFT_RIGHT: ("", "lshr", "ashr", ""),
}
_ORDERED = ("icmp_unsigned", "icmp_unsigned", "icmp_signed", "fcmp_ordered")
_COMPARISONS = {
    Primitive.LESS: _ORDERED,
    Primitive.LESS_EQUAL: _ORDERED,
    Primitive.EQUAL: _ORDERED,
    Primitive.NOT_EQUAL: (*_ORDERED[:3], "fcmp_unordered"),
}
_INTRINSICS = {
    Primitive.MULTIPLY_ADD: "llvm.fmuladd",
    Primitive.ABS: "llvm.fabs",
    Primitive.SQRT: "llvm.sqrt",
    Primitive.FLOOR: "llvm.floor",
    Primitive.CEIL: "llvm.ceil",
    Primitive.TRUNC: "llvm.trunc",
    Primitive.ROUND: "llvm.rint",
}
_KIND_INDEX = {kind: index for index, kind in enumerate(Kind)}

MathLibrary = Callable[[llvm.IRBuilder, str, list[llvm.Value]], llvm.Value]
"""Calls one of opwright.ir.math.LIBRARY_FUNCTIONS on scalars, or on vectors of any length."""


class NoLoweringError(Exception):
    """The target cannot run this graph, so its op falls back."""


def call(
    builder: llvm.IRBuilder, name: str, result: llvm.Type, arguments: Sequence[llvm.Value]
) -> llvm.Value:
    """Calls a function that is defined elsewhere."""
    signature = llvm.FunctionType(result, [argument.type for argument in arguments])
    function = builder.module.globals.get(name) or llvm.Function(builder.module, signature, name)
    return builder.call(function, arguments)


def shuffle(
    builder: llvm.IRBuilder, a: llvm.Value, b: llvm.Value, order: Sequence[int]
) -> llvm.Value:
    return builder.shuffle_vector(a, b, llvm.VectorType(llvm.IntType(32), len(order))(list(order)))


def join(builder: llvm.IRBuilder, parts: Sequence[llvm.Value]) -> llvm.Value:
    """Equal vectors end to end. Their number is a power of two."""
    while len(parts) > 1:
        order = range(2 * parts[0].type.count)
        parts = [
            shuffle(builder, a, b, order) for a, b in zip(parts[::2], parts[1::2], strict=True)
        ]
    return parts[0]


def splat(builder: llvm.IRBuilder, scalar: llvm.Value, lanes: int) -> llvm.Value:
    if lanes == 1:
        return scalar
    blank = llvm.VectorType(scalar.type, lanes)(llvm.Undefined)
    first = builder.insert_element(blank, scalar, llvm.IntType(32)(0))
    zeros = llvm.Constant(llvm.VectorType(llvm.IntType(32), lanes), None)
    return builder.shuffle_vector(first, blank, zeros)


def stored_type(dtype: DType) -> llvm.Type:
    """An element in memory. 16-bit floats are held as their bits."""
    if dtype is DType.FLOAT32:
        return llvm.FloatType()
    return llvm.DoubleType() if dtype is DType.FLOAT64 else llvm.IntType(8 * dtype.size)


@dataclass(frozen=True)
class Lowering:
    """Appends to `builder` the code for `lanes` elements at once; one lane is plain scalar code."""

    builder: llvm.IRBuilder
    lanes: int
    converts_float16: bool
    """Whether the hardware converts between float16 and float32."""
    math_library: MathLibrary | None = None
    report_zero_division: Callable[[llvm.Value], None] | None = None
    """Takes an i1: whether any lane has divided an integer by zero."""

    def run(self, graph: Graph, inputs: Sequence[llvm.Value]) -> list[llvm.Value]:
        """Inputs and results are in their stored types."""
        loaded = [
            self.builder.icmp_unsigned("!=", raw, self._constant(raw.type, 0))
            if value.dtype is DType.BOOL
            else raw
            for value, raw in zip(graph.inputs, inputs, strict=True)
        ]
        return [
            self.builder.zext(result, self.vector_of(stored_type(DType.BOOL)))
            if value.dtype is DType.BOOL
            else result
            for value, result in zip(graph.outputs, self._inline(graph, loaded), strict=True)
        ]

    def vector_of(self, element: llvm.Type) -> llvm.Type:
        return element if self.lanes == 1 else llvm.VectorType(element, self.lanes)

    def _type(self, dtype: DType) -> llvm.Type:
        return self.vector_of(llvm.IntType(1) if dtype is DType.BOOL else stored_type(dtype))

    def _constant(self, wide: llvm.Type, number: float) -> llvm.Value:
        if self.lanes == 1:
            return llvm.Constant(wide, number)
        # llvmlite would spell out each lane, which is slow.
        vector = llvm.FormattedConstant(
            wide.element, f"splat ({llvm.Constant(wide.element, number)})"
        )
        vector.type = wide
        return vector

    def _any(self, mask: llvm.Value) -> llvm.Value:
        bits = self.builder.bitcast(mask, llvm.IntType(self.lanes))
        return self.builder.icmp_unsigned("!=", bits, bits.type(0))

    def _inline(self, graph: Graph, inputs: Sequence[llvm.Value]) -> list[llvm.Value]:
        lowered = dict(zip(graph.inputs, inputs, strict=True))
        for value in graph.steps:
            lowered[value] = self._step(value, [lowered[operand] for operand in value.operands])
        return [lowered[output] for output in graph.outputs]

    def _expand(self, body: Callable[..., Value], dtype: DType, *inputs: llvm.Value) -> llvm.Value:
        return self._inline(Graph.trace(body, [dtype] * len(inputs)), inputs)[0]

    def _step(self, value: Value, operands: list[llvm.Value]) -> llvm.Value:
        primitive, result_type = value.primitive, self._type(value.dtype)
        if primitive is Primitive.CONSTANT:
            number = float(value.constant) if value.dtype.kind is Kind.FLOAT else value.constant
            return self._constant(result_type, number)
        if primitive is Primitive.CAST:
            return self._cast(operands[0], value.operands[0].dtype, value.dtype)
        if primitive is Primitive.BITCAST:
            return self.builder.bitcast(operands[0], result_type)
        if primitive is Primitive.WHERE:
            return self.builder.select(*operands)
        if primitive in _INTRINSICS:
            suffix = f"{f'v{self.lanes}' if self.lanes > 1 else ''}f{8 * value.dtype.size}"
            return call(self.builder, f"{_INTRINSICS[primitive]}.{suffix}", result_type, operands)
        if primitive is Primitive.LIBRARY:
            return self._call_library(value.function, operands)
        if primitive is Primitive.RARELY_LIBRARY:
            return self._rarely_call_library(value.function, *operands)
        if primitive is Primitive.QUOTIENT:
            return self._quotient(value.dtype, *operands)
        if primitive is Primitive.POWER:
            return self._power(*operands)
        if (
            primitive in (Primitive.SHIFT_LEFT, Primitive.SHIFT_RIGHT)
            and value.operands[1].known is None
        ):
            mask = self._constant(result_type, 8 * value.dtype.size - 1)
            operands[1] = self.builder.and_(operands[1], mask)
        kind = _KIND_INDEX[value.operands[0].dtype.kind]
        if primitive in _COMPARISONS:
            return getattr(self.builder, _COMPARISONS[primitive][kind])(primitive.symbol, *operands)
        return getattr(self.builder, _BINARY[primitive][kind])(*operands)

    def _call_library(self, function: str, operands: list[llvm.Value]) -> llvm.Value:
        if self.math_library is None:
            raise NoLoweringError(f"the target has no {function}")
        return self.math_library(self.builder, function, operands)

    def _rarely_call_library(
        self, function: str, is_needed: llvm.Value, otherwise: llvm.Value, *operands: llvm.Value
    ) -> llvm.Value:
        builder, before = self.builder, self.builder.block
        with builder.if_then(self._any(is_needed), likely=False):
            mended = builder.select(
                is_needed, self._call_library(function, list(operands)), otherwise
            )
            mending = builder.block
        (result,) = phis(builder, [otherwise], before)
        result.add_incoming(mended, mending)
        return result

    def _quotient(self, dtype: DType, a: llvm.Value, b: llvm.Value) -> llvm.Value:
        builder = self.builder
        is_zero = self._expand(lambda x: x.equals(0), dtype, b)
        if self.report_zero_division is not None:
            self.report_zero_division(self._any(is_zero))
        if dtype.size < 8:
            # Vector units divide only floats, and one with room to spare truncates exactly.
            wide = DType.FLOAT32 if dtype.size < 4 else DType.FLOAT64
            return self._expand(lambda x, y: (x.to(wide) / y.to(wide)).to(dtype), dtype, a, b)
        b = builder.select(is_zero, self._constant(b.type, 1), b)
        if dtype.kind is Kind.UNSIGNED:
            return builder.udiv(a, b)
        # The lowest number over -1 would trap as well.
        return builder.sdiv(
            self._expand(lambda x, y: where(y.equals(-1), -x, x), dtype, a, b),
            self._expand(lambda y: where(y.equals(-1), 1, y), dtype, b),
        )

    def _power(self, base: llvm.Value, exponent: llvm.Value) -> llvm.Value:
        """By squaring, until every lane has run out of bits."""
        builder, before = self.builder, self.builder.block
        zero, one = self._constant(base.type, 0), self._constant(base.type, 1)
        body, after = builder.append_basic_block(), builder.append_basic_block()
        builder.branch(body)
        builder.position_at_end(body)
        carried = product, square, bits = phis(builder, (one, base, exponent), before)
        is_odd = builder.icmp_unsigned("!=", builder.and_(bits, one), zero)
        product = builder.select(is_odd, builder.mul(product, square), product)
        rest = builder.lshr(bits, one)
        for phi, value in zip(carried, (product, builder.mul(square, square), rest), strict=True):
            phi.add_incoming(value, body)
        builder.cbranch(self._any(builder.icmp_unsigned("!=", rest, zero)), body, after)
        builder.position_at_end(after)
        return product

    def _cast(self, x: llvm.Value, source: DType, target: DType) -> llvm.Value:
        if source is target:
            return x
        if source.is_narrow_float:
            return self._cast(self._widen(x, source), DType.FLOAT32, target)
        if target.is_narrow_float:
            if source is DType.FLOAT64:
                return self._round(self._expand(narrow_floats.round_to_odd, source, x), target)
            # PyTorch too rounds a large integer twice.
            return self._round(self._cast(x, source, DType.FLOAT32), target)
        if target is DType.BOOL:
            return self._expand(lambda value: value.differs_from(0), source, x)

        builder, result_type = self.builder, self._type(target)
        if source.kind is Kind.FLOAT and target.kind is Kind.FLOAT:
            return (builder.fpext if target.size > source.size else builder.fptrunc)(x, result_type)
        if source.kind is Kind.FLOAT:
            return self._truncate(x, source, target)
        is_signed = source.kind is Kind.SIGNED
        if target.kind is Kind.FLOAT:
            return (builder.sitofp if is_signed else builder.uitofp)(x, result_type)
        if target.size < source.size:
            return builder.trunc(x, result_type)
        return (builder.sext if is_signed else builder.zext)(x, result_type)

    def _truncate(self, x: llvm.Value, source: DType, target: DType) -> llvm.Value:
        """Float to integer. A value out of range wraps as it does in PyTorch's C++."""
        if target is DType.UINT64:
            return self.builder.fptoui(x, self._type(target))
        # A float32 beyond int32 is a multiple of 256, so uint8 gets the same byte either way.
        needs_64_bits = target in (DType.INT64, DType.UINT32) or (
            target is DType.UINT8 and source is DType.FLOAT64
        )
        through = DType.INT64 if needs_64_bits else DType.INT32
        return self._cast(self.builder.fptosi(x, self._type(through)), through, target)

    def _widen(self, x: llvm.Value, source: DType) -> llvm.Value:
        if source is DType.BFLOAT16:
            return self._expand(narrow_floats.widen_bfloat16, source, x)
        if not self.converts_float16:
            return self._expand(narrow_floats.widen_float16, source, x)
        half = self.builder.bitcast(x, self.vector_of(llvm.HalfType()))
        return self.builder.fpext(half, self._type(DType.FLOAT32))

    def _round(self, x: llvm.Value, target: DType) -> llvm.Value:
        if target is DType.BFLOAT16:
            return self._expand(narrow_floats.round_to_bfloat16, DType.FLOAT32, x)
        if not self.converts_float16:
            return self._expand(narrow_floats.round_to_float16, DType.FLOAT32, x)
        half = self.builder.fptrunc(x, self.vector_of(llvm.HalfType()))
        return self.builder.bitcast(half, self._type(target))
