"""Runs a function of values as the host's own emitter compiles it."""

import ctypes
import functools
from pathlib import Path

import numpy as np
import torch
from llvmlite import binding
from llvmlite import ir as llvm

from opwright.emit.object_file import compile_object
from opwright.ir import DType, Graph
from opwright.targets.host import elementwise_loop, machine

_LOOP = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, *[ctypes.c_int64] * 3)


def instruction_sets():
    """With and without fused multiply-add, where this CPU has it."""
    binding.initialize_native_target()
    return machine.INSTRUCTION_SETS[: 2 if binding.get_host_cpu_features()["avx2"] else 1]


@functools.cache
def _engine(function, dtypes, isa):
    module = llvm.Module()
    elementwise_loop.emit_elementwise_loop(module, "test", Graph.trace(function, dtypes), isa)
    code = binding.ObjectFileRef.from_data(compile_object(module))
    libtorch = Path(torch.__file__).parent / "lib/libtorch_cpu.so"
    binding.load_library_permanently(str(libtorch))  # For SLEEF.
    target = binding.Target.from_default_triple().create_target_machine()
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), target)
    engine.add_object_file(code)
    engine.finalize_object()
    return engine


def evaluate(function, isa, *inputs):
    """The result has the first input's dtype."""
    engine = _engine(function, tuple(DType[x.dtype.name.upper()] for x in inputs), isa)
    result = np.empty_like(inputs[0])
    planes = np.array([[x.ctypes.data, 0, -1] for x in (*inputs, result)], dtype=np.int64)
    loop = _LOOP(engine.get_function_address(machine.symbol("test", isa)))
    loop(planes.ctypes.data, 1, result.size, 0)
    return result
