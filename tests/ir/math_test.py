"""The stated error of the math functions, measured on code from the host's own emitter."""

import ctypes

import numpy as np
import pytest
from llvmlite import binding
from llvmlite import ir as llvm

from opwright.emit.object_file import compile_object
from opwright.ir import DType, Graph, math
from targets.host import elementwise_loop, machine


def evaluate(function, dtype, x):
    module, isa = llvm.Module(), machine.INSTRUCTION_SETS[0]
    elementwise_loop.emit_elementwise_loop(module, "test", Graph.trace(function, [dtype]), isa)
    code = binding.ObjectFileRef.from_data(compile_object(module))
    target = binding.Target.from_default_triple().create_target_machine()
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), target)
    engine.add_object_file(code)
    engine.finalize_object()
    signature = ctypes.CFUNCTYPE(None, ctypes.c_void_p, *[ctypes.c_int64] * 3)
    result = np.empty_like(x)
    planes = np.array([[array.ctypes.data, 0, -1] for array in (x, result)], dtype=np.int64)
    signature(engine.get_function_address(machine.symbol("test", isa)))(
        planes.ctypes.data, 1, x.size, 0
    )
    return result


@pytest.mark.parametrize(("dtype", "reach"), [(DType.FLOAT32, 110), (DType.FLOAT64, 760)], ids=str)
def test_exp_is_within_two_ulp(dtype, reach):
    drawn = np.random.default_rng(0).uniform(-reach, reach, 500_000)
    x = np.concatenate([drawn, drawn / reach, [0, 1e30, -1e30, np.inf, -np.inf, np.nan]]).astype(
        str(dtype)
    )
    actual = evaluate(math.exp, dtype, x)
    with np.errstate(over="ignore"):
        exact = np.exp(x.astype(np.longdouble))
        rounded = exact.astype(x.dtype)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(actual[~finite], rounded[~finite])
    assert (np.abs(actual[finite] - exact[finite]) / np.spacing(rounded[finite])).max() <= 2
