"""The version marks of torch_npu's files, which say what each release of torch gets."""

import re

from opwright.codegen import values
from opwright.codegen.diagnostics import InputError, quote
from opwright.codegen.document import Node, Sequence

Version = tuple[int, int]


def parse_version(text: str) -> Version | None:
    match = re.fullmatch(r"v?([0-9]{1,3})\.([0-9]{1,3})(\..*)?", text.strip())
    return (int(match[1]), int(match[2])) if match else None


def _version(text: str, node: Node) -> Version:
    version = parse_version(text)
    if version is None:
        raise InputError(
            node.location,
            f"{quote(text)} is not a version; write all_version, 'v2.1, v2.2', or a range such "
            "as [v2.1, newest]",
        )
    return version


def listed_versions(node: Node) -> list[Version]:
    return [_version(part, node) for text in values.texts(node) for part in text.split(",")]


def includes(node: Node, version: Version) -> bool:
    """Whether a mark covers `version`. A list is an inclusive range."""
    if not isinstance(node, Sequence):
        return values.text(node, "versions") == "all_version" or version in listed_versions(node)
    if len(node.items) != 2:
        raise InputError(node.location, "a range has two ends; write [v2.1, newest]")
    first, last = values.texts(node)
    if last == "newest":
        return _version(first, node) <= version
    if _version(first, node) > _version(last, node):
        raise InputError(node.location, "this range holds no version; put the older end first")
    return _version(first, node) <= version <= _version(last, node)
