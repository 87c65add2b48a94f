"""What every entry of one run is resolved against."""

from dataclasses import dataclass
from pathlib import PurePath

from opwright.codegen.diagnostics import InputError, Location
from opwright.codegen.entries import Entry
from opwright.codegen.model import Function, Origin

DIRECT_NAMESPACE = "direct"


@dataclass(frozen=True)
class Settings:
    backend: str  # Accepted wherever PrivateUse1 is.
    namespace: str
    op_hosts: frozenset[str] | None  # None: leave the check to the linker.

    def function(self, entry: Entry, name: str, location: Location) -> Function:
        function = Function(entry.impl_ns or self.namespace, name)
        direct = f"{self.namespace}::{DIRECT_NAMESPACE}"
        if direct in (str(function), function.namespace):
            raise InputError(location, f"{direct} holds generated functions; choose another name")
        return function


def origin(entry: Entry) -> Origin:
    return Origin(PurePath(entry.location.file).name, entry.name)
