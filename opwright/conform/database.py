"""PyTorch's OpInfo database: its entries, their samples on the CPU, and their tolerances."""

import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any
from unittest import mock

import numpy
import torch

from opwright.conform.compare import Tolerance
from opwright.conform.results import Case, Check
from opwright.conform.tensors import tensors_in

# The import asks about the GPU, and a process that has asked can't fork one that uses it.
with mock.patch("torch.cuda.is_available", return_value=False):
    from torch.testing._internal import common_device_type, common_methods_invocations

# OpInfo hides the use of the generator behind this wrapper. We tell random samples by that use.
vars(common_methods_invocations)["wrapper_set_seed"] = lambda op, *args, **kwargs: op(
    *args, **kwargs
)

ENTRIES: dict[str, Any] = {entry.full_name: entry for entry in common_methods_invocations.op_db}

# The test in PyTorch's TestCommon whose overrides of the tolerance each check takes.
_UPSTREAM_TESTS = {
    Check.NONCONTIGUOUS: "test_noncontiguous_samples",
    Check.OUT: "test_out",
    Check.INPLACE: "test_variant_consistency_eager",
}

# On every device, PyTorch wants the tensors after the first of these ops on the CPU.
_TAKE_CPU_ARGUMENTS = {"tensor_split"}

_SEED = 1234


@dataclass(frozen=True)
class Sample:
    """One call. Its tensors are on the CPU, unless it `mixes_devices`."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    cpu_args: tuple[Any, ...] = ()  # These follow `args`, and are never moved.
    differentiable_part: Callable[[Any], Any] = lambda output: output
    error_type: type[BaseException] = Exception
    error_pattern: str = ""
    mixes_devices: bool = False


def dtype_named(name: str) -> torch.dtype | None:
    dtype = vars(torch).get(name)
    return dtype if isinstance(dtype, torch.dtype) else None


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def applicable_checks(case: Case) -> list[Check]:
    """The checks that OpInfo says the CPU supports."""
    entry = ENTRIES[case.op]
    if case.dtype is None:
        return [Check.ERRORS] if entry.error_inputs_func else []
    dtype = dtype_named(case.dtype)
    if dtype not in entry.supported_dtypes("cpu"):
        return []
    applies = {
        Check.OUT: entry.supports_out,
        Check.INPLACE: entry.inplace_variant is not None,
        Check.GRAD: dtype in entry.supported_backward_dtypes("cpu"),
        Check.ERRORS: False,
    }
    return [check for check in Check if applies.get(check, True)]


def samples(case: Case, *, requires_grad: bool, thorough: bool) -> list[Sample]:
    """The same ones in every process, whatever ran before."""
    entry = ENTRIES[case.op]
    torch.default_generator.manual_seed(_SEED)
    random.seed(_SEED)
    numpy.random.seed(_SEED)
    # The `_func` attributes skip an iterator that spends milliseconds on inspecting the stack.
    if case.dtype is None:
        return [_error_sample(entry, error) for error in entry.error_inputs_func(entry, "cpu")]
    generate = (thorough and entry.reference_inputs_func) or entry.sample_inputs_func
    inputs = generate(entry, "cpu", dtype_named(case.dtype), requires_grad)
    return [_sample(entry, sample) for sample in inputs]


def mixed_device_errors(case: Case, device: torch.device) -> list[Sample]:
    """The error inputs that pair the device with the CPU, and so can't be made on the CPU alone."""
    entry = ENTRIES[case.op]
    errors = (_error_sample(entry, error) for error in entry.error_inputs_func(entry, str(device)))
    return [
        replace(error, mixes_devices=True)
        for error in errors
        if len({tensor.device for tensor in tensors_in((error.args, error.kwargs))}) > 1
    ]


def _error_sample(entry: Any, error: Any) -> Sample:
    sample = _sample(entry, error.sample_input)
    return replace(sample, error_type=error.error_type, error_pattern=error.error_regex)


def _sample(entry: Any, sample: Any) -> Sample:
    args = (sample.input, *sample.args)
    moved = 1 if entry.name in _TAKE_CPU_ARGUMENTS else len(args)
    kwargs = dict(sample.kwargs)
    if entry.is_factory_function:
        kwargs.setdefault("device", "cpu")
    return Sample(args[:moved], kwargs, args[moved:], sample.output_process_fn_grad)


def tolerance(case: Case, check: Check, device_type: str) -> Tolerance:
    dtype = dtype_named(case.group)
    test = _UPSTREAM_TESTS.get(check, "test_compare_cpu")
    found = Tolerance()
    for decorator in ENTRIES[case.op].get_decorators("TestCommon", test, device_type, dtype, {}):
        if isinstance(decorator, common_device_type.toleranceOverride) and dtype in decorator.d:
            found = Tolerance(rtol=decorator.d[dtype].rtol, atol=decorator.d[dtype].atol)
        elif isinstance(decorator, common_device_type.precisionOverride) and dtype in decorator.d:
            found = replace(found, atol=decorator.d[dtype])
    return found
