"""The host's lowering at run time: the build's emitter, linked into the running process."""

import ctypes
import itertools
from collections.abc import Sequence

from llvmlite import binding
from llvmlite import ir as llvm

from opwright.compiler import KernelCode, Program
from opwright.emit.object_file import compile_object
from opwright.targets.host.kernel_emitter import KernelEmitter
from opwright.targets.host.machine import INSTRUCTION_SETS

# Dropping one would unmap its code, which a stream may be running.
_LIBRARIES: list[tuple[binding.LLJIT, binding.ResourceTracker]] = []


class HostLowering:
    def __init__(self, extension: ctypes.CDLL) -> None:
        self._extension = extension
        self._isa = INSTRUCTION_SETS[extension.opwright_active_isa()]
        binding.initialize_native_target()
        self._linker = binding.create_lljit_compiler()
        self._numbers = itertools.count()

    def compile(self, programs: Sequence[Program]) -> list[KernelCode]:
        module = llvm.Module()
        emitter = KernelEmitter(module, [self._isa])
        names = [f"fused_{next(self._numbers)}" for _ in programs]
        for name, program in zip(names, programs, strict=True):
            (emitter.add_row_program if program.has_rows else emitter.add_elementwise)(
                name, program.graph
            )
            module.globals[name].linkage = ""
        library = self._link(module, names)
        workspace = self._address_of("opwright_rows_workspace_bytes")
        return [
            KernelCode(library[name], workspace if program.has_rows else 0)
            for name, program in zip(names, programs, strict=True)
        ]

    def _link(self, module: llvm.Module, exports: Sequence[str]) -> binding.ResourceTracker:
        code = compile_object(module)
        library = binding.JITLibraryBuilder().add_object_img(code).add_current_process()
        # The extension's symbols, and through it libtorch's, are not global in the process.
        for function in module.functions:
            if function.is_declaration and not function.name.startswith("llvm."):
                library.import_symbol(function.name, self._address_of(function.name))
        for name in exports:
            library.export_symbol(name)
        _LIBRARIES.append((self._linker, library.link(self._linker, exports[0])))
        return _LIBRARIES[-1][1]

    def _address_of(self, name: str) -> int:
        return ctypes.cast(getattr(self._extension, name), ctypes.c_void_p).value or 0
