"""Compiles a module into an object that links into the extension."""

from llvmlite import binding
from llvmlite import ir as llvm

_TRIPLE = "x86_64-unknown-linux-gnu"


def compile_object(module: llvm.Module) -> bytes:
    """Loops are emitted as vector code, so no optimizer runs before instruction selection."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_triple(_TRIPLE).create_target_machine(
        opt=2, reloc="pic", codemodel="small"
    )
    module.triple, module.data_layout = _TRIPLE, str(machine.target_data)
    parsed = binding.parse_assembly(str(module))
    parsed.verify()
    return bytes(machine.emit_object(parsed))
