"""A graph's primitives as LLVM instructions on vectors of any length."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from llvmlite import ir as llvm

from opwright.emit import narrow_floats
from opwright.ir import DType, Graph, Primitive, Value
from opwright.ir.dtypes import Kind

# IRBuilder's method for each kind of operand: bool, unsigned, signed, float.
_BINARY = {
    Primitive.ADD: ("or_", "add", "add", "fadd"),
    Primitive.SUBTRACT: ("", "sub", "sub", "fsub"),
    Primitive.MULTIPLY: ("and_", "mul", "mul", "fmul"),
    Primitive.DIVIDE: ("", "", "", "fdiv"),
    Primitive.AND: ("and_", "and_", "and_", ""),
    Primitive.OR: ("or_", "or_", "or_", ""),
    Primitive.SHIFT_LEFT: ("", "shl", "shl", ""),
    Primitive.SHIFT_RIGHT: ("", "lshr", "ashr", ""),
}
_COMPARISONS = {
    Primitive.LESS: ("", "icmp_unsigned", "icmp_signed", "fcmp_ordered"),
    Primitive.NOT_EQUAL: ("icmp_unsigned", "icmp_unsigned", "icmp_signed", "fcmp_unordered"),
}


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
        return llvm.Constant(wide, [number] * self.lanes)

    def _inline(self, graph: Graph, inputs: Sequence[llvm.Value]) -> list[llvm.Value]:
        lowered = dict(zip(graph.inputs, inputs, strict=True))
        for value in graph.steps:
            lowered[value] = self._step(value, [lowered[operand] for operand in value.operands])
        return [lowered[output] for output in graph.outputs]

    def _expand(self, body: Callable[[Value], Value], dtype: DType, x: llvm.Value) -> llvm.Value:
        return self._inline(Graph.trace(body, [dtype]), [x])[0]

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
        if primitive is Primitive.MULTIPLY_ADD:
            return self._intrinsic("llvm.fmuladd", value.dtype, operands)
        kind = list(Kind).index(value.operands[0].dtype.kind)
        if primitive in _COMPARISONS:
            return getattr(self.builder, _COMPARISONS[primitive][kind])(primitive.symbol, *operands)
        return getattr(self.builder, _BINARY[primitive][kind])(*operands)

    def _intrinsic(self, stem: str, dtype: DType, operands: list[llvm.Value]) -> llvm.Value:
        name = f"{stem}.{f'v{self.lanes}' if self.lanes > 1 else ''}f{8 * dtype.size}"
        signature = llvm.FunctionType(self._type(dtype), [operand.type for operand in operands])
        module = self.builder.module
        function = module.globals.get(name) or llvm.Function(module, signature, name)
        return self.builder.call(function, operands)

    def _cast(self, x: llvm.Value, source: DType, target: DType) -> llvm.Value:
        if source is target:
            return x
        if source.is_narrow_float:
            return self._cast(self._widen(x, source), DType.FLOAT32, target)
        if target.is_narrow_float:
            # PyTorch rounds twice as well.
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
