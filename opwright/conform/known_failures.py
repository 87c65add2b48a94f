"""The known-failures file. docs/conformance.md describes its format."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import yaml

from opwright.conform import database
from opwright.conform.options import CHECK_NAMES
from opwright.conform.plan import canonical_dtype, unknown_op
from opwright.conform.results import Check, Result, Status, UsageError

_REQUIRED_KEYS = ("op", "checks", "reason")
_KEYS = (*_REQUIRED_KEYS, "dtypes", "crashes", "torch")


@dataclass(frozen=True)
class KnownFailure:
    location: str
    op: str
    checks: frozenset[Check]
    dtypes: frozenset[str]  # Empty for all.
    status: Status
    reason: str

    def covers(self, result: Result) -> bool:
        return (
            result.case.op == self.op
            and result.check in self.checks
            and (not self.dtypes or result.case.dtype in self.dtypes)
        )

    def overlaps(self, other: "KnownFailure") -> bool:
        share_dtype = not self.dtypes or not other.dtypes or bool(self.dtypes & other.dtypes)
        return self.op == other.op and bool(self.checks & other.checks) and share_dtype


def load(path: Path) -> list[KnownFailure]:
    """The entries that apply to the installed torch."""
    try:
        with path.open("rb") as file:
            root = yaml.compose(file, yaml.SafeLoader)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from error
    except yaml.YAMLError as error:
        raise UsageError(f"{path}: not valid YAML: {error}") from error
    if root is None:
        return []
    if not isinstance(root, yaml.SequenceNode):
        raise UsageError(f"{path}: expected a list of entries, each starting with '- op:'")

    entries: list[KnownFailure] = []
    for node in root.value:
        location = f"{path}:{node.start_mark.line + 1}"
        try:
            entry = _entry(location, _fields(node))
        except UsageError as error:
            raise UsageError(f"{location}: {error}") from error
        if entry is not None:
            if earlier := next(filter(entry.overlaps, entries), None):
                raise UsageError(f"{location}: {earlier.location} already covers some of this")
            entries.append(entry)
    return entries


# Nodes keep each value as it was written: the version 2.10 is not the number 2.1.
def _fields(node: yaml.Node) -> dict[str, Any]:
    if not isinstance(node, yaml.MappingNode):
        raise UsageError(f"an entry is a mapping with the keys {', '.join(_REQUIRED_KEYS)}")
    fields = {}
    for key_node, value in node.value:
        key = _text("a key", key_node)
        if key not in _KEYS:
            raise UsageError(f"unknown key {key!r}; the keys are {', '.join(_KEYS)}")
        if key in fields:
            raise UsageError(f"'{key}' appears twice")
        fields[key] = value
    if missing := [key for key in _REQUIRED_KEYS if key not in fields]:
        raise UsageError(f"'{missing[0]}' is missing")
    return fields


def _text(what: str, node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode) or not node.value.strip():
        raise UsageError(f"{what} must be text, and not empty")
    return str(node.value.strip())


def _list(fields: dict[str, Any], key: str) -> list[str]:
    if key not in fields:
        return []
    if not isinstance(fields[key], yaml.SequenceNode) or not fields[key].value:
        raise UsageError(f"'{key}' must be a list in brackets, and not empty")
    return [_text(f"each item of '{key}'", item) for item in fields[key].value]


def _entry(location: str, fields: dict[str, Any]) -> KnownFailure | None:
    op, reason = _text("'op'", fields["op"]), _text("'reason'", fields["reason"])
    checks = _list(fields, "checks")
    if unknown := [name for name in checks if name not in CHECK_NAMES]:
        raise UsageError(f"unknown check {unknown[0]!r}; the checks are {', '.join(CHECK_NAMES)}")
    if Check.ERRORS.value in checks and "dtypes" in fields:
        raise UsageError("error inputs have no dtype; give 'errors' an entry without 'dtypes'")
    crashes = _text("'crashes'", fields["crashes"]) if "crashes" in fields else "false"
    if crashes not in ("true", "false"):
        raise UsageError("'crashes' must be true or false")
    versions = [version.split(".") for version in _list(fields, "torch")]
    if not all(len(parts) == 2 and all(map(str.isdecimal, parts)) for parts in versions):
        raise UsageError("write the versions in 'torch' like 2.13")
    # Another version may have ops and dtypes that this one lacks.
    if versions and torch.__version__.split(".")[:2] not in versions:
        return None
    if op not in database.ENTRIES:
        raise unknown_op(op)
    return KnownFailure(
        location,
        op,
        frozenset(map(Check, checks)),
        frozenset(map(canonical_dtype, _list(fields, "dtypes"))),
        Status.CRASHED if crashes == "true" else Status.WRONG,
        reason,
    )
