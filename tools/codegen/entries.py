"""One entry of a backend file, with its keys typed but its operator not yet looked up."""

import re
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from opwright.codegen import values
from opwright.codegen.diagnostics import InputError, Location, Report, quote
from opwright.codegen.document import Mapping, Node, is_null
from opwright.codegen.keys import BOOLEAN, IDENTIFIER, NAMESPACE, TEXT, TEXTS, Key, Kind

_DEVICE_CHECKS = ["ExactSame", "NoCheck"]


class Section(Enum):
    SUPPORTED = "supported"
    AUTOGRAD = "autograd"
    SYMINT = "symint"
    CUSTOM = "custom"
    QUANT = "quant"


SECTION_MEANINGS = {
    Section.SUPPORTED: "PyTorch's operators that have a kernel for the device.",
    Section.AUTOGRAD: "Operators whose kernel sees to the derivative.",
    Section.SYMINT: "Unstructured operators, listed elsewhere too, whose kernel takes SymInt.",
    Section.CUSTOM: "New operators, by schema.",
    Section.QUANT: "Operators with a kernel for quantized tensors.",
}


@dataclass(frozen=True)
class Dispatch:
    key: str
    kernel: str
    location: Location


@dataclass(frozen=True)
class Entry:
    """The fields from `structured` on are the YAML keys of the same names."""

    section: Section
    text: str  # A name or a schema.
    location: Location
    key_locations: dict[str, Location] = field(default_factory=dict)
    whole_group: bool = False
    # One of its keys was refused, so checks between entries would only repeat that mistake.
    faulty: bool = False
    dense: bool = True  # False if its only kernel is the sparse one.

    structured: bool = False
    structured_delegate: str | None = None
    structured_inherits: str | None = None
    precomputed: tuple[str, ...] | bool = False
    pass_iterator: bool = False
    op_host: str | None = None
    infershape: str | None = None
    device_check: bool | None = None
    tags: tuple[str, ...] = ()
    dispatch: tuple[Dispatch, ...] = ()
    impl_ns: str | None = None
    sparse: bool = False
    use_out_as_primary: bool = False
    use_const_ref_for_mutable_tensors: bool | None = None

    @property
    def name(self) -> str:
        return self.text.partition("(")[0].strip()

    @property
    def in_group(self) -> bool:
        return self.structured or self.structured_delegate is not None

    def at(self, key: str) -> Location:
        return self.key_locations.get(key, self.location)


def _device_check(node: Node) -> bool:
    wanted = " or ".join(_DEVICE_CHECKS)
    if values.text(node, wanted) not in _DEVICE_CHECKS:
        raise values.wrong_type(node, wanted)
    return values.text(node) == "ExactSame"


def _precomputed(node: Node) -> tuple[str, ...] | bool:
    return values.boolean(node) if values.is_boolean(node) else values.texts(node)


def _dispatch(node: Node) -> tuple[Dispatch, ...]:
    if is_null(node):
        return ()
    if not isinstance(node, Mapping):
        raise values.wrong_type(node, "a mapping such as {PrivateUse1: kernel_name}")
    return tuple(
        Dispatch(key.strip(), values.identifier(kernel), node.key_locations[keys])
        for keys, kernel in node.values.items()
        for key in keys.split(",")
    )


_DEVICE_CHECK = Kind(_device_check, {"enum": _DEVICE_CHECKS})
_PRECOMPUTED = Kind(_precomputed, {"anyOf": [BOOLEAN.schema, TEXTS.schema]})
_DISPATCH = Kind(_dispatch, {"type": ["object", "null"], "additionalProperties": IDENTIFIER.schema})

NAMING_KEYS = {
    "func": Key(TEXT, "The operator's name or schema."),
    "group": Key(TEXT, "In place of func: all of the operator's variants, structured."),
}
KEYS = {
    "structured": Key(BOOLEAN, "This variant has the group's kernel."),
    "structured_delegate": Key(TEXT, "The out variant whose kernel serves this one."),
    "structured_inherits": Key(TEXT, "The meta's base class, which is checked against PyTorch's."),
    "precomputed": Key(_PRECOMPUTED, "The kernel takes the values that meta computed."),
    "pass_iterator": Key(BOOLEAN, "The kernel's first argument is meta's iterator."),
    "op_host": Key(IDENTIFIER, "The definition or host logic that launches the kernel."),
    "infershape": Key(IDENTIFIER, "Your own function that infers the outputs."),
    "device_check": Key(_DEVICE_CHECK, "Whether tensors on different devices are refused."),
    "tags": Key(TEXTS, "PyTorch's tags for a custom op."),
    "dispatch": Key(_DISPATCH, "The kernel for each dispatch key."),
    "impl_ns": Key(NAMESPACE, "Where this entry's kernels are, instead of cpp_namespace."),
    "sparse": Key(BOOLEAN, "Adds a kernel for sparse tensors."),
    "use_out_as_primary": Key(BOOLEAN, "The other variants call this out variant's kernel."),
    "use_const_ref_for_mutable_tensors": Key(BOOLEAN, "Mutated tensors are const references."),
}
# What follows a schema's arrow: results in parentheses, or one result and perhaps its name.
_RESULTS = re.compile(
    r"\((?:[^()]|\([^()]*\))*\)|(?:[^()\s]|\s?\([^()]*\)|\s(?=[\[\]]))*(?:\s+\w+)?"
)


def _operator_text(node: Node, wanted: str) -> str:
    """YAML joins an indented line that lacks its dash to the one above, which would hide an op."""
    text = values.text(node, wanted)
    bare = re.sub(r"""'[^']*'|"[^"]*\"""", "", text)
    name, results = bare.partition("(")[0], re.split(r"\)\s*->", bare, maxsplit=1)[1:]
    if len(name.split()) > 1 or (results and not _RESULTS.fullmatch(results[0].strip())):
        raise InputError(
            node.location,
            f"{quote(text)} is not one operator; start each with '- ', and close its brackets",
        )
    return text


def read_entry(section: Section, node: Node, report: Report, **defaults: Any) -> Entry:
    """Reports each bad key and returns the rest. Raises InputError if no operator is named."""
    wanted = "an operator's name or schema"
    if not isinstance(node, Mapping):
        text = _operator_text(node, f"{wanted}, or a mapping with 'func'")
        return Entry(section, text, node.location, **defaults)

    fields = dict(defaults)
    for key, value in node.values.items():
        if key in NAMING_KEYS:
            continue
        accepted = False
        with report.collecting():
            if key not in KEYS:
                known = (*NAMING_KEYS, *KEYS)
                advice = report.suggest(key, known, f"an entry takes {', '.join(known)}")
                if "->" in key:
                    advice = "inside braces, a schema with commas needs quotes"
                raise InputError(node.key_locations[key], f"unknown key {quote(key)}; {advice}")
            fields[key] = KEYS[key].kind.read(value)
            accepted = True
        if not accepted:
            fields["faulty"] = True

    naming = [key for key in NAMING_KEYS if key in node.values]
    if len(naming) != 1:
        raise InputError(node.location, "name the entry's operator with one of 'func' and 'group'")
    named = node.values[naming[0]]
    return Entry(
        section,
        _operator_text(named, wanted),
        named.location,
        {key: node.key_locations[key] for key in node.values if key in KEYS},
        whole_group=naming == ["group"],
        **fields,
    )
