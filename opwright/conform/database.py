"""PyTorch's OpInfo database: its entries, their samples on the CPU, and their tolerances."""

import random
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from unittest import mock

import numpy
import torch

from opwright.conform.compare import Tolerance
from opwright.conform.results import Case, Check
from opwright.conform.tensors import tensors_in

# The import asks torch and numba about the GPU, and a process that has asked can't fork one that
# uses it.
with (
    mock.patch("torch.cuda.is_available", return_value=False),
    mock.patch.dict("os.environ", NUMBA_DISABLE_CUDA="1"),
):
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

# The CPU's kernel takes the last axis to be dense, and otherwise reads the wrong memory.
_NEED_DENSE_ROWS = {"torch.ops.aten._scaled_dot_product_flash_attention_for_cpu"}

_SEED = 1234


@dataclass(frozen=True)
class ExpectedError:
    kind: type[BaseException]
    pattern: str

    def matches(self, error: Exception | None, device: torch.device) -> bool:
        # A pattern may have been written for the CPU, and a message may name the device.
        texts = (str(error), str(error).replace(str(device), "cpu"))
        return isinstance(error, self.kind) and any(re.search(self.pattern, t) for t in texts)

    def __str__(self) -> str:
        return f"{self.kind.__name__} matching {self.pattern!r}"


@dataclass(frozen=True)
class Sample:
    """One call. Its tensors are on the CPU, unless it `mixes_devices`."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    cpu_args: tuple[Any, ...] = ()  # These follow `args`, and are never moved.
    differentiable_part: Callable[[Any], Any] = lambda output: output
    errors: tuple[ExpectedError, ...] = ()  # Any of them will do.

    @cached_property
    def mixes_devices(self) -> bool:
        return len({tensor.device for tensor in tensors_in((self.args, self.kwargs))}) > 1

    def __str__(self) -> str:
        keywords = (f"{name}={_show(value)}" for name, value in self.kwargs.items())
        return ", ".join([*map(_show, (*self.args, *self.cpu_args)), *keywords])


def _show(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        text = f"{dtype_name(value.dtype)}{list(value.shape)}"
        is_plain = value.layout is not torch.strided or value.is_contiguous()
        return text if is_plain else f"{text} strides {value.stride()}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_show, value))}]"
    return repr(value)


def dtype_named(name: str) -> torch.dtype | None:
    dtype = vars(torch).get(name)
    return dtype if isinstance(dtype, torch.dtype) else None


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def returns_uninitialized_memory(case: Case) -> bool:
    # OpInfo has a flag for these, but not in torch 2.11.
    return "empty" in case.op.split("_")


def applicable_checks(case: Case) -> list[Check]:
    """The checks that OpInfo says the CPU supports."""
    entry = ENTRIES[case.op]
    if case.dtype is None:
        return [Check.ERRORS] if entry.error_inputs_func else []
    dtype = dtype_named(case.dtype)
    if dtype not in entry.supported_dtypes("cpu"):
        return []
    applies = {
        Check.NONCONTIGUOUS: case.op not in _NEED_DENSE_ROWS,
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


def errors_for_device(case: Case, on_cpu: list[Sample], device: torch.device) -> list[Sample]:
    """Adds what OpInfo expects only of an accelerator: other wordings, and mixed devices."""
    entry = ENTRIES[case.op]
    own = [_error_sample(entry, error) for error in entry.error_inputs_func(entry, str(device))]
    mixed = [sample for sample in own if sample.mixes_devices]
    known = {error for sample in on_cpu for error in sample.errors}
    reworded = {str(s): s.errors for s in own if not s.mixes_devices and s.errors[0] not in known}
    return [replace(s, errors=s.errors + reworded.get(str(s), ())) for s in on_cpu] + mixed


def _error_sample(entry: Any, error: Any) -> Sample:
    expected = ExpectedError(error.error_type, error.error_regex)
    return replace(_sample(entry, error.sample_input), errors=(expected,))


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
