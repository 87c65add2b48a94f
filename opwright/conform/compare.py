"""Compares what a call did on the device with what it did on the CPU."""

from dataclasses import dataclass
from typing import Any

import torch
from torch.testing._comparison import default_tolerances

from opwright.conform.tensors import Buffer, Replica, leaves, storage_key


class MismatchError(Exception):
    """The device differs from the CPU."""


@dataclass(frozen=True)
class Tolerance:
    """OpInfo's override. As in PyTorch's tests, it only ever raises the dtype's default."""

    rtol: float = 0.0
    atol: float = 0.0


@dataclass(frozen=True)
class Outcome:
    """What a call returned, and its arguments as it left them."""

    output: Any
    arguments: Replica


class Comparison:
    def __init__(self, device: torch.device, tolerance: Tolerance, *, values: bool) -> None:
        self._device = device
        self._tolerance = tolerance
        self._compares_values = values
        self.compared_values = 0

    def outcomes(self, actual: Outcome, expected: Outcome) -> None:
        self.outputs("output", actual.output, expected.output)
        if (got := _aliases(actual)) != (wanted := _aliases(expected)):
            raise MismatchError(f"the outputs alias input storages {got}; on the CPU, {wanted}")
        ours, theirs = actual.arguments, expected.arguments
        for index, pair in enumerate(
            zip(ours.tensors.values(), theirs.tensors.values(), strict=True)
        ):
            self._metadata(f"tensor argument {index} after the call", *pair)
        if self._compares_values:
            for index, buffers in enumerate(zip(ours.buffers, theirs.buffers, strict=True)):
                self._buffer(f"input storage {index} after the call", *buffers)

    def outputs(self, kind: str, actual: Any, expected: Any) -> None:
        got, wanted = list(leaves(actual)), list(leaves(expected))
        if len(got) != len(wanted):
            raise MismatchError(f"{len(got)} {kind}s; on the CPU, {len(wanted)}")
        for index, (ours, theirs) in enumerate(zip(got, wanted, strict=True)):
            self._leaf(f"{kind} {index}", ours, theirs)

    def _leaf(self, label: str, actual: Any, expected: Any) -> None:
        if type(actual) is not type(expected):
            got, wanted = type(actual).__name__, type(expected).__name__
            raise MismatchError(f"{label} is a {got}; on the CPU, a {wanted}")
        if isinstance(expected, torch.Tensor):
            self._metadata(label, actual, expected)
            # Read even where values don't count: an asynchronous device fails only now.
            actual = actual.detach().cpu()
            if self._compares_values:
                self._values(label, actual, expected.detach())
                self.compared_values += expected.numel()
        elif self._compares_values and expected is not None:
            if repr(actual) != repr(expected):
                raise MismatchError(f"{label} is {actual!r}; on the CPU, {expected!r}")
            self.compared_values += 1

    def _metadata(self, label: str, actual: torch.Tensor, expected: torch.Tensor) -> None:
        if actual.device != self._device:
            raise MismatchError(f"{label} is on {actual.device}, not on {self._device}")
        for name in ("shape", "dtype", "requires_grad"):
            if (got := getattr(actual, name)) != (wanted := getattr(expected, name)):
                raise MismatchError(f"{label} has {name} {got}; on the CPU, {wanted}")

    def _buffer(self, label: str, actual: Buffer, expected: Buffer) -> None:
        """Finds a changed input, and a write between or beside an output's elements."""
        if expected.was_resized:
            return
        data = actual.data.cpu()
        if not torch.equal(data, expected.data):
            self._values(label, data.view(expected.dtype), expected.data.view(expected.dtype))

    def _values(self, label: str, actual: torch.Tensor, expected: torch.Tensor) -> None:
        # assert_close takes a hundred times as long, and torch.equal lacks this dtype.
        if expected.dtype is not torch.complex32 and torch.equal(actual, expected):
            return
        rtol, atol = default_tolerances(expected)
        if expected.is_floating_point() or expected.is_complex():
            rtol, atol = max(rtol, self._tolerance.rtol), max(atol, self._tolerance.atol)
        try:
            torch.testing.assert_close(actual, expected, rtol=rtol, atol=atol, equal_nan=True)
        except AssertionError as error:
            raise MismatchError(f"{label}: {error}".replace("\n\n", "\n")) from None


def _aliases(outcome: Outcome) -> list[int | None]:
    """For each output, which of the arguments' storages it is on."""
    inputs = {storage_key(buffer.data): i for i, buffer in enumerate(outcome.arguments.buffers)}
    return [
        inputs.get(storage_key(leaf)) if isinstance(leaf, torch.Tensor) else None
        for leaf in leaves(outcome.output)
    ]
