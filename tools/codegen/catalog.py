"""Binds entries to operators, PyTorch's or the file's own, and spells out the short forms."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

from torchgen.model import FunctionSchema

from opwright.codegen import custom_schema
from opwright.codegen.diagnostics import InputError, Report, quote
from opwright.codegen.entries import Entry, Section
from opwright.codegen.model import Operator, Variants
from opwright.codegen.upstream import Upstream


@dataclass(frozen=True)
class Listing:
    """An entry, and one operator that it lists."""

    entry: Entry
    op: Operator


class Catalog:
    def __init__(self, upstream: Upstream, device: str, report: Report) -> None:
        self.upstream = upstream
        self._device = device
        self._report = report
        self._custom: dict[str, Operator] = {}
        self._families: dict[Hashable, list[Operator]] = defaultdict(list)
        # Names whose entry was refused. Whatever refers to them is not a second mistake.
        self.refused: set[str] = set()

    def listings(self, entries: Iterable[Entry]) -> list[Listing]:
        listings = []
        for entry in sorted(entries, key=lambda e: e.section is not Section.CUSTOM):
            bound: list[Listing] = []
            with self._report.collecting():
                bound = (
                    self._declare(entry) if entry.section is Section.CUSTOM else self._bind(entry)
                )
            if not bound and entry.section is not Section.SYMINT:
                self.refused.add(entry.name)
            listings += bound
        return listings

    def find(self, name: str) -> Operator | None:
        return self._custom.get(name) or self.upstream.find(name)

    def variants(self, op: Operator) -> Variants:
        if op.is_custom:
            return Variants.of([*self._families[_family(op)], op])
        return self.upstream.variants(op)

    def _declare(self, entry: Entry) -> list[Listing]:
        schema = custom_schema.parse_custom_schema(entry.text, entry.location)
        for tag in entry.tags:
            if tag not in self.upstream.tags:
                known = sorted(self.upstream.tags)
                advice = self._report.suggest(tag, known, f"PyTorch has {', '.join(known)}")
                self._report.error(entry.at("tags"), f"unknown tag {quote(tag)}; {advice}")
        op = self._add_custom(entry, schema)
        infers = entry.op_host is not None or entry.infershape is not None
        if not entry.whole_group and (entry.in_group or not infers):
            return [Listing(entry, op)]
        if not custom_schema.returns_fresh_tensors(schema):
            raise InputError(
                entry.location,
                "the variants of a custom op are derived from its functional schema; write one "
                "that takes a tensor, mutates nothing and returns only new tensors",
            )
        if schema.is_functional_fn():
            raise InputError(
                entry.location,
                "its variants' overloads can't say 'functional'; rename the overload",
            )
        out = self._add_custom(entry, custom_schema.out_variant(schema))
        inplace = custom_schema.inplace_variant(schema)
        return _whole_group(entry, op, self._add_custom(entry, inplace) if inplace else None, out)

    def _add_custom(self, entry: Entry, schema: FunctionSchema) -> Operator:
        op = Operator(
            self._device,
            schema,
            tags=entry.tags,
            const_mutable_tensors=bool(entry.use_const_ref_for_mutable_tensors),
        )
        self._custom.setdefault(op.name, op)
        self._families[_family(op)].append(op)
        return op

    def _bind(self, entry: Entry) -> list[Listing]:
        if entry.name in self.refused and self.find(entry.name) is None and "(" not in entry.text:
            return []
        if entry.whole_group:
            if entry.section is not Section.SUPPORTED:
                raise InputError(entry.location, "a group is structured; list it under 'supported'")
            return self._bind_group(entry)
        op = self.find(entry.name)
        if op is None:
            raise self._unknown(entry)
        if op.is_custom and entry.section is not Section.SYMINT and self.upstream.find(op.name):
            raise InputError(
                entry.location,
                f"{op.name} is both PyTorch's op and a custom op; rename the custom one",
            )
        # A bare name that lost its dash reads as the name of the result above it.
        last = entry.text.split()[-1]
        if (
            "(" in entry.text
            and last not in (r.name for r in op.schema.returns)
            and self.find(last)
        ):
            self._report.error(entry.location, f"{last} has joined this entry; start it with '- '")
        if not op.is_custom:
            with self._report.collecting():
                _check_against_upstream(entry, op)
        return [Listing(entry, op)]

    def _bind_group(self, entry: Entry) -> list[Listing]:
        """`mul` may stand for `mul.Tensor`: the one overload that has an upstream meta."""
        exact = self.upstream.find(entry.name)
        overloads = self.upstream.overloads(entry.name)
        if exact is None and not overloads:
            raise self._unknown(entry)
        outs = [op for op in overloads if op.schema.is_out_fn()]
        outs = [op for op in outs if op.upstream_meta] or outs
        if exact is not None and (own := self.variants(exact).out) is not None:
            outs = [own]
        groups = [self.variants(out) for out in outs]
        if len(groups) > 1:
            names = ", ".join(op.name for g in groups if (op := g.functional or g.out))
            raise InputError(
                entry.location, f"{quote(entry.name)} has several groups; name one of {names}"
            )
        if not groups or groups[0].functional is None or groups[0].out is None:
            raise InputError(
                entry.location,
                f"{quote(entry.name)} lacks a functional or an out variant, so it can't be "
                "structured; list it with 'func'",
            )
        with self._report.collecting():
            _check_against_upstream(entry, groups[0].out)
        return _whole_group(entry, groups[0].functional, groups[0].inplace, groups[0].out)

    def _unknown(self, entry: Entry) -> InputError:
        # As the dispatcher and Python spell it: aten::abs, torch.ops.aten.abs.default.
        name = re.sub(r"^(aten::|(torch\.)?(ops\.)?(aten\.)?)|\.default$", "", entry.name)
        if name != entry.name and self.find(name):
            advice = f"write {name}"
        elif overloads := self.upstream.overloads(name):
            advice = f"name an overload: {', '.join(op.name for op in overloads)}"
        else:
            known = {*self.upstream.names, *self._custom} - {entry.name}
            advice = self._report.suggest(name, known, "declare a new op under 'custom'")
        return InputError(entry.location, f"unknown op {quote(entry.name)}; {advice}")


def _family(op: Operator) -> Hashable:
    """What a custom op's variants share. The in-place one renames its first argument `self`."""
    inputs = op.schema.arguments.flat_non_out
    types = tuple(argument.type for argument in inputs)
    return op.root, types, tuple(a.name for a in inputs[1:]), len(op.schema.returns)


def _check_against_upstream(entry: Entry, op: Operator) -> None:
    if extra := [tag for tag in entry.tags if tag not in op.tags]:
        raise InputError(
            entry.at("tags"),
            f"PyTorch sets the tags of {op.name}, and {quote(extra[0])} is not one; remove it",
        )
    if entry.use_const_ref_for_mutable_tensors not in (None, op.const_mutable_tensors):
        raise InputError(
            entry.at("use_const_ref_for_mutable_tensors"),
            f"PyTorch fixes the C++ signature of {op.name} the other way; remove this key",
        )


def _whole_group(
    entry: Entry, functional: Operator, inplace: Operator | None, out: Operator
) -> list[Listing]:
    """The long form: the out variant takes the entry's keys, and the others delegate to it."""
    if "structured" in entry.key_locations and not entry.structured:
        raise InputError(entry.at("structured"), "a group is always structured; remove this key")
    delegate = Entry(
        entry.section,
        entry.text,
        entry.location,
        faulty=entry.faulty,
        structured_delegate=out.name,
        device_check=entry.device_check,
    )
    members = [Listing(delegate, op) for op in (functional, inplace) if op is not None]
    return [*members, Listing(replace(entry, structured=True), out)]
