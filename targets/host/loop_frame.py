"""What every emitted loop shares: the signature `Loop` in loop.h, and access to its planes.

An input that is one value a row is spread over a vector on the stack, and its column numbers are
masked to zero. That spares a copy of the loop for each combination of such inputs.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from llvmlite import ir as llvm

from opwright.emit.control_flow import INDEX, POINTER, advance, for_range
from opwright.emit.lowering import Lowering, splat, stored_type
from opwright.ir import DType, Graph, Primitive, Scope
from opwright.targets.host.machine import InstructionSet, define_function
from opwright.targets.host.sleef import call_sleef

_CACHE_LINE = 64
# How many registers the widest value of one step fills.
UNROLL = 4
# A body that costs more has enough to overlap by itself, and would only spill.
_COSTLIEST_UNROLLED = 64


@dataclass(frozen=True)
class Plane:
    dtype: DType
    data: llvm.Value
    row_bytes: llvm.Value
    column_mask: llvm.Value


class LoopFrame:
    """A function under construction, past the part of `graph` that is the same for the whole call.

    `body` is the rest. Its inputs are those that vary, which `inputs` locates, and then the values
    that were hoisted.
    """

    def __init__(
        self,
        module: llvm.Module,
        stem: str,
        isa: InstructionSet,
        graph: Graph,
        outputs: Sequence[DType],
    ) -> None:
        self.isa = isa
        self.builder = builder = define_function(
            module, stem, isa, INDEX, [POINTER, INDEX, INDEX, INDEX]
        )
        self._planes, self.rows, self.columns, self.streams = builder.function.args
        self._zero_division = self.variable(llvm.IntType(1))
        builder.store(llvm.IntType(1)(0), self._zero_division)

        planes = {value: self._plane(i, value.dtype) for i, value in enumerate(graph.inputs)}
        self.outputs = [self._plane(i, dtype) for i, dtype in enumerate(outputs, len(graph.inputs))]
        used = [
            *(x for v in graph.steps if v.scope is not Scope.CALL for x in v.operands),
            *graph.outputs,
        ]
        hoisted = tuple(dict.fromkeys(v for v in used if v.scope is Scope.CALL and v.known is None))
        self.varying = tuple(
            v for v in graph.inputs if v.scope is not Scope.CALL and v in set(used)
        )
        self.inputs = [planes[value] for value in self.varying]
        self.body = Graph((*self.varying, *hoisted), graph.outputs)

        prelude = Graph(tuple(v for v in graph.inputs if v.scope is Scope.CALL), hoisted)
        numbers = [self.load(planes[value], INDEX(0), 1) for value in prelude.inputs]
        self._hoisted = self.lowering(1).run(prelude, numbers)

    @property
    def widest(self) -> int:
        """The bytes of the body's widest type."""
        values = [v for v in (*self.body.inputs, *self.body.steps) if v.scope is not Scope.CALL]
        return max(value.dtype.size for value in (*values, *self.body.outputs))

    @property
    def unroll(self) -> int:
        # Every register is spilled at a call, so unrolling would gain nothing.
        if any(step.primitive is Primitive.LIBRARY for step in self.body.steps):
            return 1
        return UNROLL if self.body.cost <= _COSTLIEST_UNROLLED else UNROLL // 2

    def lowering(self, lanes: int) -> Lowering:
        library = functools.partial(call_sleef, self.isa)
        return Lowering(self.builder, lanes, self.isa.converts_float16, library, self._report)

    def hoisted(self, lanes: int) -> list[llvm.Value]:
        return [splat(self.builder, value, lanes) for value in self._hoisted]

    def variable(self, kind: llvm.Type, count: int = 1) -> llvm.Value:
        """Room on the stack."""
        with self.builder.goto_entry_block():
            memory = self.builder.alloca(kind, count)
        memory.align = _CACHE_LINE
        memory.type = POINTER
        return memory

    def from_row(self, plane: Plane, row: llvm.Value) -> Plane:
        data = advance(self.builder, plane.data, self.builder.mul(row, plane.row_bytes))
        return Plane(plane.dtype, data, plane.row_bytes, plane.column_mask)

    def spread(
        self, plane: Plane, lanes: int, rows: llvm.Value | None = None, most_rows: int = 1
    ) -> Plane:
        """The plane's first row, or first `rows`, with a whole vector at any column."""
        builder, vector_bytes = self.builder, INDEX(lanes * plane.dtype.size)
        memory = self.variable(llvm.VectorType(stored_type(plane.dtype), lanes), most_rows)
        spread = Plane(plane.dtype, memory, vector_bytes, plane.column_mask)

        def fill(source: Plane, target: Plane) -> None:
            builder.store(
                splat(builder, self.load(source, INDEX(0), 1), lanes), target.data, align=1
            )

        is_single = builder.icmp_signed("==", plane.column_mask, INDEX(0))
        with builder.if_then(is_single):
            if rows is None:
                fill(plane, spread)
            else:
                with for_range(builder, INDEX(0), rows) as row:
                    fill(self.from_row(plane, row), self.from_row(spread, row))
        data = builder.select(is_single, memory, plane.data)
        row_bytes = builder.select(is_single, vector_bytes, plane.row_bytes)
        return Plane(plane.dtype, data, row_bytes, plane.column_mask)

    def load(
        self, plane: Plane, column: llvm.Value, lanes: int, dtype: DType | None = None
    ) -> llvm.Value:
        """From the plane's first row, as `lanes` of its own type or of `dtype`."""
        address = self._address(plane, self.builder.and_(column, plane.column_mask))
        kind = self.lowering(lanes).vector_of(stored_type(dtype or plane.dtype))
        return self.builder.load(address, align=1, typ=kind)

    def store(
        self, planes: Sequence[Plane], column: llvm.Value, values: Sequence[llvm.Value]
    ) -> list[llvm.Instruction]:
        return [
            self.builder.store(value, self._address(plane, column), align=1)
            for plane, value in zip(planes, values, strict=True)
        ]

    def finish(self) -> None:
        has_failed = self.builder.load(self._zero_division, typ=llvm.IntType(1))
        self.builder.ret(self.builder.zext(has_failed, INDEX))

    def _address(self, plane: Plane, column: llvm.Value) -> llvm.Value:
        return advance(self.builder, plane.data, self.builder.mul(column, INDEX(plane.dtype.size)))

    def _plane(self, index: int, dtype: DType) -> Plane:
        builder = self.builder
        fields = [
            builder.load(advance(builder, self._planes, INDEX(8 * (3 * index + field))), typ=kind)
            for field, kind in enumerate((POINTER, INDEX, INDEX))
        ]
        return Plane(dtype, *fields)

    def _report(self, has_failed: llvm.Value) -> None:
        with self.builder.if_then(has_failed, likely=False):
            self.builder.store(has_failed, self._zero_division)
