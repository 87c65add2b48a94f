"""The device under test, as a worker sees it."""

import contextlib
import importlib
from collections.abc import Iterator

import torch

from opwright.conform.options import Options
from opwright.conform.results import Status, UsageError
from opwright.device import registered_backend


class Device:
    def __init__(self, options: Options) -> None:
        """Imports the device's modules, and makes sure that a tensor gets there and back."""
        for module in options.imports:
            try:
                importlib.import_module(module)
            except Exception as error:
                raise UsageError(f"--import {module}: {describe(error)}") from error
        try:
            if not options.imports:
                torch._import_device_backends()
            probe = torch.zeros(1).to(options.device)
            probe.cpu()
        except Exception as error:
            raise UsageError(
                f"can't use the device {options.device!r}; does it need --import MODULE?\n"
                f"{describe(error)}"
            ) from error
        self.torch_device = probe.device
        backend = registered_backend()
        self._backend = backend if backend and backend.name == probe.device.type else None
        self._forbids_fallback = options.no_fallback
        if options.no_fallback and self._backend is None:
            raise UsageError(
                f"--no-fallback needs a device built with Opwright, and {options.device} is not"
            )

    def status_of_match(self, fallbacks: set[str]) -> Status:
        if self._backend is None:
            return Status.MATCHED
        return Status.FALLBACK if fallbacks else Status.NATIVE

    @contextlib.contextmanager
    def recording(self, fallbacks: set[str]) -> Iterator[None]:
        """Adds the ops that fall back inside to `fallbacks`."""
        if self._backend is None:
            yield
            return
        self._backend.reset_fallbacks()
        try:
            yield
        finally:
            fallbacks.update(self._backend.fallbacks())

    def fallback_policy(self) -> contextlib.AbstractContextManager[None]:
        if self._backend is not None and self._forbids_fallback:
            return self._backend.no_fallback()
        return contextlib.nullcontext()


def describe(error: BaseException) -> str:
    # The dispatcher follows its message with pages of registrations.
    first_paragraph = str(error).strip().partition("\n\n")[0]
    return f"{type(error).__name__}: {first_paragraph}"
