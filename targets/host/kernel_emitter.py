"""A graph as a host kernel: its loops, and the constant structs through which C++ finds them.

The structs mirror those of elementwise.h and rows.h. A kernel's handle is a symbol's address, so
kernels made at build time and at run time are alike.
"""

import enum
import functools
import struct
from collections.abc import Callable, Sequence

from llvmlite import ir as llvm

from opwright.emit.control_flow import INDEX, POINTER
from opwright.emit.lowering import NoLoweringError
from opwright.emit.stages import Stage, StageKind, plan_stages
from opwright.ir import DType, Graph, Primitive, Scope, Value, rows
from opwright.targets.host.elementwise_loop import emit_elementwise_loop, follows_steps
from opwright.targets.host.loop_frame import UNROLL
from opwright.targets.host.machine import INSTRUCTION_SETS, InstructionSet, symbol
from opwright.targets.host.reduction_loop import emit_reduction_loop, is_compensated

# As in rows.h.
_MAX_PLACES = 64
_NULL = llvm.Constant(POINTER, None)

_Emit = Callable[..., None]


class _Where(enum.IntEnum):
    OPERAND = 0
    SLOT = 1
    KEPT = 2
    LENGTH = 3
    POSITION = 4


class KernelEmitter:
    """Adds kernels to a module. A loop that several of them have is emitted once."""

    def __init__(
        self, module: llvm.Module, isas: Sequence[InstructionSet] = INSTRUCTION_SETS
    ) -> None:
        self._module = module
        self._isas = isas
        self._stems: dict[object, str] = {}

    def add_elementwise(self, name: str, graph: Graph) -> None:
        """Defines the handle `name`, for the broadcast template's tiling."""
        run = self._external("opwright_run_elementwise_block")
        is_copy = (
            len(graph.inputs) == len(graph.outputs) == 1 and graph.inputs[0] is graph.outputs[0]
        )
        phases = self._external("opwright_count_copy_phases") if is_copy else _NULL
        loops = self._map_loops(name, graph)
        self._define(name, _struct(run, phases, *loops, INDEX(int(follows_steps(graph)))))

    def add_row_program(self, name: str, graph: Graph) -> None:
        """Defines the handle `name`, for the reduction templates' tiling."""
        stages = plan_stages(graph)
        layout = _Layout(graph, stages)
        table = [
            self._stage(f"{name}_{index}", stage, layout) for index, stage in enumerate(stages)
        ]
        fields = (
            self._external("opwright_run_rows_block"),
            self._external("opwright_count_rows_phases"),
            self._define(f"{name}_stages", llvm.Constant.literal_array(table)),
            *map(INDEX, (len(stages), layout.slot_count, layout.kept_bytes)),
        )
        self._define(name, _struct(*fields))

    def _stage(self, stem: str, stage: Stage, layout: "_Layout") -> llvm.Constant:
        places = [layout.place(value) for value in stage.graph.inputs]
        if stage.kind is StageKind.REDUCE:
            key = (
                stage.graph.key,
                tuple(r.primitive for r in stage.reductions),
                tuple(value.primitive is Primitive.ROW_POSITION for value in stage.graph.inputs),
            )
            loops = [
                loop
                for suffix, along in (("along", True), ("down", False))
                for loop in self._loops(
                    f"{stem}_{suffix}",
                    (key, along),
                    functools.partial(emit_reduction_loop, stage=stage, along_rows=along),
                )
            ]
            for reduction in stage.reductions:
                places += layout.accumulators(reduction, self._merge_loop(stem, reduction))
            places += map(layout.place, stage.kept)
        else:
            unroll = UNROLL if stage.kind is StageKind.ELEMENT_RESULTS else 1
            loops = self._map_loops(stem, stage.graph, unroll) * 2
            is_last = stage.kind is not StageKind.ROW_VALUES
            places += (
                map(layout.result, stage.result_indices)
                if is_last
                else map(layout.place, stage.graph.outputs)
            )
        if len(places) > _MAX_PLACES:
            raise NoLoweringError(f"a stage has more than {_MAX_PLACES} inputs and outputs")
        table = self._define(f"{stem}_places", llvm.Constant.literal_array(places))
        return _struct(
            *loops, table, *map(INDEX, (stage.kind.value, len(stage.graph.inputs), len(places)))
        )

    def _map_loops(self, stem: str, graph: Graph, unroll: int = UNROLL) -> list[llvm.Constant]:
        emit = functools.partial(emit_elementwise_loop, graph=graph, unroll=unroll)
        return self._loops(stem, (graph.key, unroll), emit)

    def _merge_loop(self, stem: str, reduction: Value) -> llvm.Constant:
        """Joins what two blocks have made of their parts of a row. Scalar code will do."""
        graph = Graph.trace(functools.partial(rows.combine, reduction), [reduction.dtype] * 2)
        stem = f"{stem}_merge_{reduction.primitive.symbol}_{reduction.dtype}"
        emit = functools.partial(emit_elementwise_loop, graph=graph, unroll=0)
        return self._loops(stem, (graph.key, 0), emit, INSTRUCTION_SETS[:1])[0]

    def _loops(
        self, stem: str, key: object, emit: _Emit, isas: Sequence[InstructionSet] = ()
    ) -> list[llvm.Constant]:
        """One for each instruction set: null for those that are not wanted."""
        isas = isas or self._isas
        if key not in self._stems:
            for isa in isas:
                emit(self._module, stem, isa=isa)
            self._stems[key] = stem
        names = [symbol(self._stems[key], isa) if isa in isas else None for isa in INSTRUCTION_SETS]
        return [_address(name) if name else _NULL for name in names]

    def _external(self, name: str) -> llvm.Constant:
        if name not in self._module.globals:
            llvm.Function(self._module, llvm.FunctionType(llvm.VoidType(), []), name)
        return _address(name)

    def _define(self, name: str, value: llvm.Constant) -> llvm.Constant:
        variable = llvm.GlobalVariable(self._module, value.type, name)
        variable.linkage, variable.global_constant, variable.initializer = "hidden", True, value
        return _address(name)


class _Layout:
    """Where each value that passes between stages lies."""

    def __init__(self, program: Graph, stages: Sequence[Stage]) -> None:
        self._program = program
        self._places = {value: (_Where.OPERAND, i) for i, value in enumerate(program.inputs)}
        self.slot_count = self.kept_bytes = 0
        for stage in stages:
            for value in (
                stage.graph.outputs if stage.kind is StageKind.ROW_VALUES else stage.reductions
            ):
                self._places[value] = _Where.SLOT, self.slot_count
                self.slot_count += 1 + is_compensated(value)
            for value in stage.kept:
                self._places[value] = _Where.KEPT, self.kept_bytes
                self.kept_bytes += value.dtype.size

    def place(self, value: Value) -> llvm.Constant:
        unplaced = _Where.LENGTH if value.scope is Scope.CALL else _Where.POSITION
        return _place(*self._places.get(value, (unplaced, 0)), value.dtype)

    def result(self, index: int) -> llvm.Constant:
        program = self._program
        return _place(_Where.OPERAND, len(program.inputs) + index, program.outputs[index].dtype)

    def accumulators(self, reduction: Value, merge: llvm.Constant) -> list[llvm.Constant]:
        where, slot = self._places[reduction]
        total = _place(
            where, slot, reduction.dtype, _repeated_bits(rows.identity(reduction)), merge
        )
        return [total, _place(where, slot + 1, reduction.dtype)][: 1 + is_compensated(reduction)]


def _place(
    where: _Where, index: int, dtype: DType, identity: int = 0, merge: llvm.Constant = _NULL
) -> llvm.Constant:
    return _struct(*map(INDEX, (where.value, index, dtype.size, identity)), merge)


def _repeated_bits(constant: Value) -> int:
    size = constant.dtype.size
    if constant.is_float:
        packed = struct.pack("<f" if size == 4 else "<d", constant.constant)
    else:
        packed = (int(constant.constant) % (1 << 8 * size)).to_bytes(size, "little")
    return int.from_bytes(packed * (8 // size), "little", signed=True)


def _struct(*fields: llvm.Constant) -> llvm.Constant:
    return llvm.Constant.literal_struct(fields)


def _address(name: str) -> llvm.Constant:
    return llvm.FormattedConstant(POINTER, f'@"{name}"')
