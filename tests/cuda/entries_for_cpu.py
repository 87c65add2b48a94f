"""Compiles the CUDA target's entries for the CPU instead. Usage: OBJECT DEFINITION_FILE..."""

import runpy
import sys
from pathlib import Path

from llvmlite import binding

from ops.math.select.op_kernel import select_simt_cuda
from opwright.ir import Definition
from targets.cuda.emit_kernels import entries_of
from targets.lowering_program import handle_name


def all_entries(files):
    yield from select_simt_cuda.entries()
    for file in files:
        for name, definition in runpy.run_path(file).items():
            for variant in definition.variants() if isinstance(definition, Definition) else ():
                yield from entries_of(handle_name(name, variant), variant.graph)


def main(output, *files):
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_default_triple().create_target_machine(
        cpu="x86-64-v3", opt=1, reloc="pic", codemodel="small"
    )
    linked = binding.parse_assembly("")
    for entry in all_entries(files):
        entry.builder.ret_void()
        entry.builder.function.calling_convention = ""
        entry.builder.function.args[0].attributes.clear()
        linked.link_in(
            binding.parse_assembly(str(entry.module).replace("llvm.nvvm.", "simulated."))
        )
    Path(output).write_bytes(machine.emit_object(linked))


if __name__ == "__main__":
    main(*sys.argv[1:])
