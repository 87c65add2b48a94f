"""PTX entries: their frame, the special registers, and compilation."""

import functools
from collections.abc import Callable, Sequence
from typing import TypeVar

from llvmlite import binding
from llvmlite import ir as llvm

from opwright.emit.control_flow import INDEX, fold_range, for_range, minimum
from opwright.emit.lowering import Lowering, call
from opwright.ir import DType, Graph, where
from opwright.targets.cuda import libdevice

_TRIPLE = "nvptx64-nvidia-cuda"
# The oldest that CUDA 13 knows. The driver compiles the PTX for the card at hand.
ARCHITECTURE = "sm_75"

# As in cuda_kernel.h.
THREADS = 256
VECTOR_BYTES = 16
MAX_WORDS = 510

WARP = 32

SMALL = llvm.IntType(32)
GLOBAL = llvm.PointerType(addrspace=1)

# A graph that costs more keeps the card busy with fewer loads under way.
_MEMORY_BOUND_COST = 16

Loaded = TypeVar("Loaded")


def unroll_for(graph: Graph) -> int:
    """How many loads of each input a thread should have under way."""
    if any(step.function for step in graph.steps):
        return 1
    return 4 if graph.cost <= _MEMORY_BOUND_COST else 2


class _PtxLowering(Lowering):
    def _quotient(self, dtype: DType, a: llvm.Value, b: llvm.Value) -> llvm.Value:
        result = super()._quotient(dtype, a, b)
        if dtype is not DType.INT32:
            return result
        # It goes through a float, and PTX saturates where the lowest number over -1 should wrap.
        return self._expand(lambda x, y, q: where(y.equals(-1), -x, q), dtype, a, b, result)


class Entry:
    """A kernel that takes `words` 64-bit parameters, and then the two of cuda::Entry's own."""

    def __init__(self, name: str, words: int, *, optimizes: bool = True) -> None:
        """LLVM's optimizer takes longer than all the rest, and leaves ptxas little to gain."""
        assert words <= MAX_WORDS
        self.name, self._optimizes = name, optimizes
        self.module = llvm.Module(name)
        parameters = [llvm.ArrayType(INDEX, words).as_pointer(), INDEX, INDEX]
        function = llvm.Function(self.module, llvm.FunctionType(llvm.VoidType(), parameters), name)
        function.calling_convention = "ptx_kernel"
        function.attributes.update({"nounwind", f'"nvvm.maxntid"="{THREADS}"'})
        self._parameters, self._fault_address, self._own_name = function.args
        self._parameters.add_attribute("byval")
        self.builder = llvm.IRBuilder(function.append_basic_block())
        self.thread = call(self.builder, "llvm.nvvm.read.ptx.sreg.tid.x", SMALL, [])
        self.block = call(self.builder, "llvm.nvvm.read.ptx.sreg.ctaid.x", SMALL, [])

    def word(self, index: int | llvm.Value) -> llvm.Value:
        position = SMALL(index) if isinstance(index, int) else index
        return self.builder.load(self.builder.gep(self._parameters, [SMALL(0), position]), align=8)

    def variable(self, kind: llvm.Type) -> llvm.Value:
        """A stack slot, which the optimizer turns into a register."""
        with self.builder.goto_entry_block():
            return self.builder.alloca(kind)

    def lowering(self, lanes: int) -> Lowering:
        return _PtxLowering(
            self.builder,
            lanes,
            converts_float16=True,
            math_library=libdevice.call_libdevice,
            report_zero_division=self._report_zero_division,
        )

    @functools.cached_property
    def shared_memory(self) -> llvm.Value:
        memory = llvm.GlobalVariable(self.module, llvm.ArrayType(llvm.IntType(8), 0), "tiles", 3)
        memory.align = VECTOR_BYTES
        memory.type = llvm.PointerType(addrspace=3)
        return memory

    def barrier(self) -> None:
        call(self.builder, "llvm.nvvm.barrier0", llvm.VoidType(), [])

    def exchange(self, value: llvm.Value, distance: llvm.Value) -> llvm.Value:
        """The value of thread `thread ^ distance`, in the same warp. All of the warp must ask."""
        builder, kind = self.builder, value.type

        def swap(word: llvm.Value) -> llvm.Value:
            arguments = [SMALL(-1), word, distance, SMALL(WARP - 1)]
            return call(builder, "llvm.nvvm.shfl.sync.bfly.i32", SMALL, arguments)

        if kind in (INDEX, llvm.DoubleType()):
            pair = builder.bitcast(value, llvm.VectorType(SMALL, 2))
            for half in map(SMALL, range(2)):
                pair = builder.insert_element(pair, swap(builder.extract_element(pair, half)), half)
            return builder.bitcast(pair, kind)
        if kind == llvm.FloatType():
            return builder.bitcast(swap(builder.bitcast(value, SMALL)), kind)
        return builder.trunc(swap(builder.zext(value, SMALL)), kind)

    def offsets_in_loops(
        self, index: llvm.Value, table: int | llvm.Value, depth: llvm.Value, count: int
    ) -> list[llvm.Value]:
        """Where step `index` of `depth` nested loops takes each of `count` operands.

        From word `table` on lies each loop's extent and strides, innermost first.
        """
        builder = self.builder
        start = SMALL(table) if isinstance(table, int) else table

        def take_loop(loop: llvm.Value, state: list[llvm.Value]) -> Sequence[llvm.Value]:
            number, *offsets = state
            first = builder.add(builder.mul(loop, SMALL(1 + count)), start)
            extent = builder.trunc(self.word(first), index.type)
            position = builder.zext(builder.urem(number, extent), INDEX)
            rest = builder.udiv(number, extent)
            return rest, *(
                builder.add(at, builder.mul(position, self.word(builder.add(first, SMALL(which)))))
                for which, at in enumerate(offsets, 1)
            )

        return fold_range(builder, SMALL(0), depth, 1, [index, *[INDEX(0)] * count], take_loop)[1:]

    def share_out(
        self,
        first: llvm.Value,
        stop: llvm.Value,
        step: llvm.Value,
        unroll: int,
        load: Callable[[llvm.Value], Loaded],
        store: Callable[[Loaded], None],
    ) -> None:
        """`store(load(i))` for each i of `range(first, stop, step)`.

        `unroll` loads are under way before the first is used, which is what fills the memory bus.
        """
        builder, kind = self.builder, first.type
        last = builder.sub(stop, kind(1))
        with for_range(builder, first, stop, builder.mul(step, kind(unroll))) as base:
            indices = [builder.add(base, builder.mul(step, kind(turn))) for turn in range(unroll)]
            # Past the end, a thread loads the last item again rather than branch.
            loaded = [load(minimum(builder, index, last)) for index in indices]
            for index, item in zip(indices, loaded, strict=True):
                with builder.if_then(builder.icmp_signed("<", index, stop)):
                    store(item)

    def compile(self) -> bytes:
        """Ends the entry. Returns its PTX, as a C string."""
        self.builder.ret_void()
        machine = _target_machine()
        self.module.triple, self.module.data_layout = _TRIPLE, str(machine.target_data)
        parsed = binding.parse_assembly(str(self.module))
        parsed.verify()
        _optimize(parsed, fully=self._optimizes)
        # Linked afterwards, so that a function is compiled once and not for each lane.
        for symbol in self.module.globals:
            if symbol.startswith(libdevice.PREFIX):
                parsed.link_in(_math_function(symbol), preserve=True)
                parsed.get_function(symbol).linkage = "internal"
        return str(machine.emit_assembly(parsed)).encode() + b"\0"

    def embed(self, host_module: llvm.Module) -> str:
        """Compiles the entry into a C string in `host_module`, and returns that string's symbol."""
        ptx = bytearray(self.compile())
        text = llvm.Constant(llvm.ArrayType(llvm.IntType(8), len(ptx)), ptx)
        variable = llvm.GlobalVariable(host_module, text.type, f"opwright_{self.name}_ptx")
        variable.linkage, variable.global_constant, variable.initializer = "hidden", True, text
        return str(variable.name)

    def _report_zero_division(self, happened: llvm.Value) -> None:
        with self.builder.if_then(happened, likely=False):
            address = self.builder.inttoptr(self._fault_address, GLOBAL)
            self.builder.store(self._own_name, address, align=8)


@functools.cache
def _target_machine() -> binding.TargetMachine:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    return binding.Target.from_triple(_TRIPLE).create_target_machine(cpu=ARCHITECTURE, opt=2)


@functools.cache
def _math_function(symbol: str) -> binding.ModuleRef:
    module = libdevice.load_function(symbol)
    module.triple, module.data_layout = _TRIPLE, str(_target_machine().target_data)
    _optimize(module, fully=True)
    return module


def _optimize(module: binding.ModuleRef, *, fully: bool) -> None:
    options = binding.create_pipeline_tuning_options(speed_level=1)
    options.loop_unrolling = False
    builder = binding.create_pass_builder(_target_machine(), options)
    if fully:
        passes = builder.getModulePassManager()
    else:
        passes = binding.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
    passes.run(module, builder)
