"""Reads YAML into a tree that remembers positions, within fixed limits.

The tree is built from the parser's events because `yaml.load` forgets positions, lets a repeated
key win silently, and recurses without bound.
"""

from dataclasses import dataclass
from typing import Any

import yaml

from opwright.codegen.diagnostics import InputError, Location, Report, quote

MAX_BYTES = 8 << 20
MAX_DEPTH = 32
MAX_VALUES = 500_000  # An alias counts as everything that it stands for.

_TOO_DEEP = f"nested over {MAX_DEPTH} levels deep; flatten it"
_NULLS = ("", "~", "null", "Null", "NULL")


@dataclass(slots=True)
class Scalar:
    location: Location
    text: str
    quoted: bool


@dataclass(slots=True)
class Sequence:
    location: Location
    items: list["Node"]


@dataclass(slots=True)
class Mapping:
    location: Location
    values: dict[str, "Node"]
    key_locations: dict[str, Location]


Node = Scalar | Sequence | Mapping


def is_null(node: Node) -> bool:
    return isinstance(node, Scalar) and not node.quoted and node.text in _NULLS


def read_document(path: str, report: Report) -> Node | None:
    """Returns the file's tree, or None if it is empty. Raises InputError if it has none."""
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(Location(path), f"{error.strerror}; check the path") from None
    if len(data) > MAX_BYTES:
        raise InputError(Location(path), f"the file is over {MAX_BYTES >> 20} MiB; split it")
    try:
        return _TreeBuilder(path, data, report).document()
    except yaml.reader.ReaderError as error:
        before = data[: error.position]
        raise InputError(
            Location(path, before.count(b"\n") + 1, len(before) - before.rfind(b"\n")),
            f"this is not text that YAML allows ({error.reason}); save the file as UTF-8",
        ) from None
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # The scanner reads ahead of our own count.
            raise InputError(_location(path, error.problem_mark), _TOO_DEEP) from None
        context = f" {error.context}" if error.context else ""
        raise InputError(
            _location(path, error.problem_mark),
            f"invalid YAML: {error.problem}{context}; use plain spaces (no tabs or no-break "
            "spaces), line up an entry's keys, and quote text that holds ': ', ' #' or brackets",
        ) from None


def _location(path: str, mark: Any) -> Location:
    return Location(path, mark.line + 1, mark.column + 1)


class _TreeBuilder:
    def __init__(self, path: str, data: bytes, report: Report) -> None:
        self._path = path
        self._report = report
        self._events = yaml.parse(data, yaml.CSafeLoader)
        self._values = 0
        self._anchors: dict[str, tuple[Node, int]] = {}

    def document(self) -> Node | None:
        root = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and not is_null(node := self._node(event, 1)):
                if root is not None:
                    raise InputError(node.location, "a second YAML document; give it its own file")
                root = node
        return root

    def _node(self, event: Any, depth: int) -> Node:
        location = _location(self._path, event.start_mark)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), location)
        if depth > MAX_DEPTH:
            raise InputError(location, _TOO_DEEP)
        if event.tag is not None:
            self._report.error(location, f"YAML tags have no meaning here; drop {quote(event.tag)}")
        values_before = self._values
        self._count(1, location)
        node: Node
        if isinstance(event, yaml.ScalarEvent):
            node = Scalar(location, event.value, quoted=bool(event.style))
        elif isinstance(event, yaml.SequenceStartEvent):
            node = Sequence(location, self._children(depth))
        else:
            node = self._mapping(location, self._children(depth))
        if event.anchor is not None:
            self._anchors[event.anchor] = node, self._values - values_before
        return node

    def _children(self, depth: int) -> list[Node]:
        children = []
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            children.append(self._node(event, depth + 1))
        return children

    def _alias(self, anchor: str, location: Location) -> Node:
        if anchor not in self._anchors:
            raise InputError(location, f"no finished anchor {quote(anchor)}; define it earlier")
        node, values = self._anchors[anchor]
        self._count(values, location)
        return node

    def _count(self, values: int, location: Location) -> None:
        self._values += values
        if self._values > MAX_VALUES:
            raise InputError(
                location,
                f"over {MAX_VALUES:,} values, with aliases expanded; split the file or nest fewer "
                "aliases",
            )

    def _mapping(self, location: Location, children: list[Node]) -> Mapping:
        mapping = Mapping(location, {}, {})
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key, Scalar):
                self._report.error(key.location, "a key must be a name; write 'name: value'")
            elif key.text in mapping.values:
                first = mapping.key_locations[key.text]
                self._report.error(
                    key.location, f"the key {quote(key.text)} repeats line {first.line}; keep one"
                )
            else:
                mapping.values[key.text] = value
                mapping.key_locations[key.text] = key.location
        if "<<" in mapping.values:
            self._merge(mapping, mapping.values.pop("<<"))
        return mapping

    def _merge(self, mapping: Mapping, merged: Node) -> None:
        for source in merged.items if isinstance(merged, Sequence) else [merged]:
            if isinstance(source, Mapping):
                mapping.values = source.values | mapping.values
                mapping.key_locations = source.key_locations | mapping.key_locations
            else:
                self._report.error(source.location, "'<<' merges mappings; point it at one")
