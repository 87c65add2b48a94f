"""Writes an object file through llvmlite, as kernel genrules do."""

import sys
from pathlib import Path

import llvmlite.binding as llvm

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
machine = llvm.Target.from_default_triple().create_target_machine(reloc="pic", codemodel="small")
module = llvm.parse_assembly("define i64 @emitted_answer() { ret i64 42 }")
Path(sys.argv[1]).write_bytes(machine.emit_object(module))
