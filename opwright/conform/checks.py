"""Runs the checks of one case, each sample on the CPU and then on the device."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch

from opwright.conform import database, exact, tensors
from opwright.conform.compare import Comparison, MismatchError, Outcome
from opwright.conform.cursor import Cursor
from opwright.conform.database import Sample
from opwright.conform.device import Device, describe
from opwright.conform.options import Options
from opwright.conform.results import Case, Check, Result, Status
from opwright.conform.tensors import Replica

_CPU = torch.device("cpu")

_INPUT_LAYOUTS: dict[Check, dict[str, tensors.Layout]] = {
    Check.NONCONTIGUOUS: {"with gaps": tensors.with_gaps, "transposed": tensors.transposed},
    Check.OFFSET: {"at an offset": tensors.at_offset},
}
_OUT_LAYOUTS: dict[str, tensors.Layout] = {
    "at an offset": tensors.at_offset,
    "with gaps": tensors.with_gaps,
    "to be resized": lambda tensor: tensor.new_empty(0),
}


class NoReferenceError(Exception):
    """The CPU gives nothing to compare this call with."""


@dataclass(frozen=True)
class Trial:
    """One way to call one sample."""

    function: Callable[..., Any]
    sample: Sample
    label: str = ""
    functional_output: Any = None  # The CPU's, where the trial adds `out=`.

    def copy_to(self, replica: Replica) -> Callable[[], Any]:
        arguments = (self.sample.args, self.sample.kwargs)
        args, kwargs = arguments if self.sample.mixes_devices else replica.copy(arguments)
        return functools.partial(self.function, *args, *self.sample.cpu_args, **kwargs)

    def __str__(self) -> str:
        return f"arguments{self.label and f', {self.label}'}: {self.sample}"


@contextlib.contextmanager
def _on_cpu() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise NoReferenceError(f"the CPU raises {describe(error)}") from error


def _require_dense(value: Any) -> None:
    if not tensors.is_dense(value):
        raise NoReferenceError("sparse")


class CaseRunner:
    def __init__(self, case: Case, device: Device, options: Options, cursor: Cursor) -> None:
        self._case = case
        self._device = device
        self._options = options
        self._cursor = cursor
        self._samples: dict[bool, list[Sample]] = {}

    def run(self, check: Check) -> Result:
        start = time.monotonic()
        self._cursor.move(None, on_device=False)
        try:
            samples = self._generate(requires_grad=check is Check.GRAD)
        except NoReferenceError as reason:
            return Result(self._case, check, Status.SKIPPED, f"can't make the samples: {reason}")
        if check is Check.ERRORS:
            self._cursor.move(None, on_device=True)
            try:
                samples = database.errors_for_device(self._case, samples, self._device.torch_device)
            except Exception as error:
                detail = f"making the error inputs raised {describe(error)}"
                return Result(self._case, check, Status.WRONG, detail)
        chosen = [(i, s) for i, s in enumerate(samples) if self._options.sample in (None, i)]
        result = _CheckRunner(
            self._case, check, self._device, self._cursor, self._options.allow_exact
        ).run(chosen)
        return replace(result, seconds=time.monotonic() - start)

    def _generate(self, requires_grad: bool) -> list[Sample]:
        if requires_grad not in self._samples:
            with _on_cpu():
                self._samples[requires_grad] = database.samples(
                    self._case, requires_grad=requires_grad, thorough=self._options.thorough
                )
        return self._samples[requires_grad]


class _CheckRunner:
    def __init__(
        self, case: Case, check: Check, device: Device, cursor: Cursor, allows_exact: bool
    ) -> None:
        self._case = case
        self._check = check
        self._allows_exact = allows_exact
        self._device = device
        self._cursor = cursor
        self._entry = database.ENTRIES[case.op]
        self._tolerance = database.tolerance(case, check, device.torch_device.type)
        self._fallbacks: set[str] = set()
        self._backward_fallbacks: set[str] = set()
        self._is_initialized = not database.returns_uninitialized_memory(case)
        self._is_deterministic = self._is_initialized or check is Check.ERRORS

    def run(self, samples: list[tuple[int, Sample]]) -> Result:
        """Stops at the first failure."""
        attempt = self._expect_error if self._check is Check.ERRORS else self._compare
        compared = 0
        why_not = "no values to compare" if samples else "no samples"
        for index, sample in samples:
            self._cursor.move(index, on_device=False)
            try:
                trials = self._trials(sample)
            except NoReferenceError as reason:
                trials, why_not = [], str(reason)
            for trial in trials:
                self._cursor.move(index, on_device=False)
                try:
                    compared += attempt(index, trial)
                except NoReferenceError as reason:
                    why_not = str(reason)
                except MismatchError as error:
                    return self._result(Status.WRONG, f"{error}\n{trial}", index)
                except Exception as error:
                    return self._result(Status.WRONG, f"raised {describe(error)}\n{trial}", index)
        if compared:
            return self._result(self._device.status_of_match(self._fallbacks))
        return self._result(Status.SKIPPED, why_not if self._is_deterministic else "random")

    def _result(self, status: Status, detail: str = "", sample: int | None = None) -> Result:
        return Result(
            self._case,
            self._check,
            status,
            detail,
            sample,
            frozenset(self._fallbacks),
            frozenset(self._backward_fallbacks),
            self._is_deterministic,
        )

    def _trials(self, sample: Sample) -> list[Trial]:
        arguments = (sample.args, sample.kwargs)
        _require_dense(arguments)
        has_tensors = bool(tensors.tensors_in(arguments))
        if not has_tensors and not any(map(tensors.names_cpu, tensors.leaves(arguments))):
            raise NoReferenceError("no argument is on the device")
        op = self._entry.op
        if self._check is Check.INPLACE:
            if any(map(tensors.overlaps_itself, tensors.tensors_in(sample.args[0]))):
                raise NoReferenceError("writing to a tensor that overlaps itself is undefined")
            return [Trial(self._entry.inplace_variant, sample)]
        if self._check is Check.OUT:
            return list(self._out_trials(sample))
        if self._check not in _INPUT_LAYOUTS:
            return [Trial(op, sample)]
        if not has_tensors:
            raise NoReferenceError("no tensor arguments")
        trials = []
        for label, layout in _INPUT_LAYOUTS[self._check].items():
            if layout is tensors.transposed and all(
                tensor.dim() < 2 for tensor in tensors.tensors_in(arguments)
            ):
                continue
            with _on_cpu():
                args, kwargs = tensors.map_tensors(layout, arguments)
            trials.append(Trial(op, replace(sample, args=args, kwargs=kwargs), label))
        return trials

    def _out_trials(self, sample: Sample) -> Iterator[Trial]:
        with _on_cpu():
            output = Trial(self._entry.op, sample).copy_to(Replica(_CPU))()
        _require_dense(output)
        blank = tensors.map_tensors(lambda t: tensors.poisoned(t.shape, t.dtype), output)
        for label, layout in _OUT_LAYOUTS.items():
            kwargs = sample.kwargs | {"out": tensors.map_tensors(layout, blank)}
            yield Trial(self._call_with_out, replace(sample, kwargs=kwargs), f"out {label}", output)

    def _call_with_out(self, *args: Any, **kwargs: Any) -> Any:
        output = self._entry.op(*args, **kwargs)
        # An op that fills a list of tensors returns nothing.
        return kwargs["out"] if output is None else output

    def _compare(self, index: int, trial: Trial) -> int:
        """Returns how many values were compared."""
        generator_state = torch.get_rng_state()
        with _on_cpu():
            replica = Replica(_CPU)
            expected = Outcome(trial.copy_to(replica)(), replica)
        _require_dense(expected.output)
        has_fixed_values = self._is_initialized and torch.equal(
            generator_state, torch.get_rng_state()
        )
        self._is_deterministic &= has_fixed_values
        if trial.functional_output is not None:
            # Some CPU kernels ignore the strides of `out`, and are no reference then.
            try:
                on_cpu = Comparison(_CPU, self._tolerance, values=has_fixed_values)
                on_cpu.outputs("output", expected.output, trial.functional_output)
            except MismatchError as error:
                raise NoReferenceError(f"the CPU's out= differs from its own {error}") from error
        if self._check is Check.GRAD:
            with _on_cpu():
                roots = _roots(trial, expected)
                cotangents = _cotangents(roots)
                expected_gradients = _gradients(expected, roots, cotangents, _CPU)
            _require_dense(expected_gradients)

        self._cursor.move(index, on_device=True)
        device = self._device.torch_device
        actual = self._run_on_device(trial)
        comparison = Comparison(device, self._tolerance, values=has_fixed_values)
        self._judge(
            lambda: comparison.outcomes(actual, expected),
            lambda: exact.give_way(expected.output, actual.output, _in_float64(trial).output),
        )
        if self._check is Check.GRAD:
            comparison = Comparison(device, self._tolerance, values=has_fixed_values)
            with self._device.recording(self._backward_fallbacks):
                gradients = _gradients(actual, _roots(trial, actual), cotangents, device)

            def give_way() -> None:
                wide = _in_float64(trial)
                right = _gradients(wide, _roots(trial, wide), exact.in_float64(cotangents), _CPU)
                exact.give_way(expected_gradients, gradients, right)

            self._judge(
                lambda: comparison.outputs("gradient", gradients, expected_gradients), give_way
            )
        return comparison.compared_values

    def _judge(self, compare: Callable[[], None], give_way: Callable[[], None]) -> None:
        try:
            compare()
        except MismatchError:
            if not self._allows_exact:
                raise
            # If the CPU cannot make the call in float64, the mismatch stands.
            with contextlib.suppress(RuntimeError):
                give_way()
            compare()

    def _run_on_device(self, trial: Trial) -> Outcome:
        replica = Replica(self._device.torch_device)
        call = trial.copy_to(replica)
        with self._device.recording(self._fallbacks), self._device.fallback_policy():
            return Outcome(call(), replica)

    def _expect_error(self, index: int, trial: Trial) -> int:
        errors = trial.sample.errors
        if not trial.sample.mixes_devices:
            with _on_cpu():
                call = trial.copy_to(Replica(_CPU))
            if not errors[0].matches(_error_of(call), _CPU):
                raise NoReferenceError(f"the CPU does not raise {errors[0]}")

        def run_to_completion() -> None:
            for tensor in tensors.tensors_in(self._run_on_device(trial).output):
                tensor.cpu()

        self._cursor.move(index, on_device=True)
        error = _error_of(run_to_completion)
        if not any(expected.matches(error, self._device.torch_device) for expected in errors):
            got = "nothing" if error is None else describe(error)
            raise MismatchError(f"raised {got}; expected {' or '.join(map(str, errors))}")
        return 1


def _in_float64(trial: Trial) -> Outcome:
    args, kwargs = exact.in_float64((trial.sample.args, trial.sample.kwargs))
    replica = Replica(_CPU)
    wide = replace(trial, sample=replace(trial.sample, args=args, kwargs=kwargs))
    return Outcome(wide.copy_to(replica)(), replica)


def _error_of(call: Callable[[], object]) -> Exception | None:
    try:
        call()
    except Exception as error:
        return error
    return None


def _roots(trial: Trial, outcome: Outcome) -> list[torch.Tensor]:
    outputs = tensors.tensors_in(trial.sample.differentiable_part(outcome.output))
    return [output for output in outputs if output.requires_grad]


def _cotangents(roots: list[torch.Tensor]) -> list[torch.Tensor]:
    """Random, since ones would hide a gradient that is permuted."""
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(root.shape, dtype=root.dtype, generator=generator) for root in roots]


def _gradients(
    outcome: Outcome,
    roots: list[torch.Tensor],
    cotangents: list[torch.Tensor],
    device: torch.device,
) -> tuple[torch.Tensor, ...]:
    inputs = [tensor for tensor in outcome.arguments.tensors.values() if tensor.requires_grad]
    if not roots or not inputs:
        return ()
    moved = [cotangent.to(device, copy=True) for cotangent in cotangents]
    return torch.autograd.grad(roots, inputs, moved, allow_unused=True)
