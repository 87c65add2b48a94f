"""PTX entries: their frame, the special registers, and compilation."""

import functools
from collections.abc import Callable
from typing import TypeVar

from llvmlite import binding
from llvmlite import ir as llvm

from opwright.emit.control_flow import INDEX, for_range, minimum

_TRIPLE = "nvptx64-nvidia-cuda"
# The oldest that CUDA 13 knows. The driver compiles the PTX for the card at hand.
ARCHITECTURE = "sm_75"

# As in cuda_kernel.h.
THREADS = 256
VECTOR_BYTES = 16

SMALL = llvm.IntType(32)
GLOBAL = llvm.PointerType(addrspace=1)

Loaded = TypeVar("Loaded")


@functools.cache
def _target_machine() -> binding.TargetMachine:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    return binding.Target.from_triple(_TRIPLE).create_target_machine(cpu=ARCHITECTURE, opt=2)


class Entry:
    """A kernel that takes `words` 64-bit parameters."""

    def __init__(self, name: str, words: int) -> None:
        self.name = name
        self.module = llvm.Module(name)
        parameters = llvm.ArrayType(INDEX, words).as_pointer()
        function = llvm.Function(
            self.module, llvm.FunctionType(llvm.VoidType(), [parameters]), name
        )
        function.calling_convention = "ptx_kernel"
        function.attributes.update({"nounwind", f'"nvvm.maxntid"="{THREADS}"'})
        function.args[0].add_attribute("byval")
        self._parameters = function.args[0]
        self.builder = llvm.IRBuilder(function.append_basic_block())
        self.thread = self._call("llvm.nvvm.read.ptx.sreg.tid.x", SMALL)
        self.block = self._call("llvm.nvvm.read.ptx.sreg.ctaid.x", SMALL)

    def word(self, index: int | llvm.Value) -> llvm.Value:
        position = SMALL(index) if isinstance(index, int) else index
        return self.builder.load(self.builder.gep(self._parameters, [SMALL(0), position]), align=8)

    def variable(self, kind: llvm.Type) -> llvm.Value:
        """A stack slot, which the optimizer turns into a register."""
        with self.builder.goto_entry_block():
            return self.builder.alloca(kind)

    @functools.cached_property
    def shared_memory(self) -> llvm.Value:
        memory = llvm.GlobalVariable(self.module, llvm.ArrayType(llvm.IntType(8), 0), "tiles", 3)
        memory.align = VECTOR_BYTES
        memory.type = llvm.PointerType(addrspace=3)
        return memory

    def barrier(self) -> None:
        self._call("llvm.nvvm.barrier0", llvm.VoidType())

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

    def embed(self, host_module: llvm.Module) -> str:
        """Compiles the entry into a C string in `host_module`, and returns that string's symbol."""
        ptx = bytearray(self._compile().encode() + b"\0")
        text = llvm.Constant(llvm.ArrayType(llvm.IntType(8), len(ptx)), ptx)
        variable = llvm.GlobalVariable(host_module, text.type, f"opwright_{self.name}_ptx")
        variable.linkage, variable.global_constant, variable.initializer = "hidden", True, text
        return str(variable.name)

    def _compile(self) -> str:
        self.builder.ret_void()
        machine = _target_machine()
        self.module.triple, self.module.data_layout = _TRIPLE, str(machine.target_data)
        parsed = binding.parse_assembly(str(self.module))
        parsed.verify()
        options = binding.create_pipeline_tuning_options(speed_level=1)
        options.loop_unrolling = False
        passes = binding.create_pass_builder(machine, options)
        passes.getModulePassManager().run(parsed, passes)
        return str(machine.emit_assembly(parsed))

    def _call(self, name: str, result: llvm.Type) -> llvm.Value:
        function = self.module.globals.get(name) or llvm.Function(
            self.module, llvm.FunctionType(result, []), name
        )
        return self.builder.call(function, [])
