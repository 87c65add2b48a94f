"""Checks the structured entries and joins them into groups."""

import re
from collections.abc import Mapping

from torchgen.model import Argument, Precompute, SchemaKind

from opwright.codegen.catalog import Catalog, Listing
from opwright.codegen.custom_schema import returns_fresh_tensors
from opwright.codegen.diagnostics import InputError, Report, quote
from opwright.codegen.dispatch_table import default_kernel, explicit_kernels
from opwright.codegen.entries import Section
from opwright.codegen.model import (
    BACKEND_KEY,
    Function,
    Group,
    Impl,
    Operator,
    OpHost,
    UpstreamMeta,
    Wrapper,
)
from opwright.codegen.settings import Settings, origin

_META_KEYS = ("op_host", "infershape")
_IMPL_KEYS = ("structured_inherits", "precomputed", "pass_iterator")
# What the runtime can hand to host logic, as an input or an attribute.
_HOST_TYPE = re.compile(
    r"(Tensor|Scalar|float|bool|str|ScalarType|Layout|MemoryFormat|(int|SymInt)(\[\d*\])?)\??"
)

Meta = UpstreamMeta | OpHost | Function


def beyond_host_api(op: Operator) -> list[Argument]:
    """The arguments that host logic can take only as None."""
    return [a for a in op.schema.arguments.flat_non_out if not _HOST_TYPE.fullmatch(str(a.type))]


def check_placement(listing: Listing, report: Report) -> None:
    """Reports structured keys that are on the wrong kind of entry."""
    entry, op = listing.entry, listing.op
    if entry.faulty:
        return
    if entry.in_group and entry.section not in (Section.SUPPORTED, Section.CUSTOM):
        report.error(entry.location, f"{op.name} is structured; list it under 'supported'")
    if entry.in_group and op.const_mutable_tensors and op.schema.is_mutable:
        report.error(
            entry.at("use_const_ref_for_mutable_tensors"),
            f"a structured kernel's outputs are not const, and those of {op.name} are; list it "
            "unstructured",
        )
    for key in (*_META_KEYS, *_IMPL_KEYS):
        if not getattr(entry, key):
            continue
        if not entry.structured or (key in _META_KEYS and op.kind is SchemaKind.inplace):
            report.error(
                entry.at(key),
                f"'{key}' belongs to a structured out variant; move it there, or take the whole "
                f"group with 'group: {op.name}'",
            )


class GroupBuilder:
    def __init__(
        self, listed: Mapping[str, Listing], catalog: Catalog, settings: Settings, report: Report
    ) -> None:
        self._listed = listed
        self._catalog = catalog
        self._settings = settings
        self._report = report

    def groups(self) -> list[Group]:
        groups = []
        for listing in self._listed.values():
            if listing.entry.in_group and not listing.entry.faulty:
                with self._report.collecting():
                    if listing.op.kind is not SchemaKind.out:
                        self._check_member(listing)
                    elif group := self._group(listing):
                        groups.append(group)
        return groups

    def _is_excused(self, op: Operator) -> bool:
        """Whether the op's entry has a mistake of its own, already reported."""
        listing = self._listed.get(op.name)
        return listing.entry.faulty if listing else op.name in self._catalog.refused

    def _check_member(self, member: Listing) -> None:
        entry, op = member.entry, member.op
        key = "structured" if entry.structured else "structured_delegate"
        out = self._catalog.variants(op).out
        if out is None and entry.structured_delegate in self._catalog.refused:
            return
        if out is None or op.kind not in (SchemaKind.functional, SchemaKind.inplace):
            raise InputError(
                entry.at(key), f"{op.name} has no out variant with its arguments; remove '{key}'"
            )
        if entry.structured and op.kind is SchemaKind.functional:
            raise InputError(
                entry.at(key),
                f"a functional variant can't be 'structured'; put that on {out.name} and write "
                f"'structured_delegate: {out.name}' here",
            )
        if entry.structured and entry.structured_delegate is not None:
            raise InputError(
                entry.at("structured_delegate"),
                f"{op.name} has its own kernel ('structured') and also delegates; keep one",
            )
        if entry.structured_delegate not in (None, out.name):
            raise InputError(
                entry.at(key),
                f"{op.name} delegates to {quote(str(entry.structured_delegate))}, which is not "
                f"its out variant; write 'structured_delegate: {out.name}'",
            )
        listed_out = self._listed.get(out.name)
        if not (listed_out and listed_out.entry.structured) and not self._is_excused(out):
            raise InputError(
                entry.at(key),
                f"{op.name} needs a structured out variant; list {out.name} with "
                "'structured: true'",
            )
        if not entry.structured and BACKEND_KEY in self._kernels(member):
            raise InputError(
                entry.at("dispatch"),
                f"{op.name} uses the kernel of {out.name}; name the kernel on that entry",
            )

    def _group(self, out: Listing) -> Group | None:
        entry, op = out.entry, out.op
        if entry.structured_delegate is not None:
            raise InputError(
                entry.at("structured_delegate"),
                f"{op.name} is an out variant, which can't delegate; write 'structured: true'",
            )
        variants = self._catalog.variants(op)
        if variants.functional is None and op.root in self._catalog.refused:
            return None
        if variants.functional is None or not returns_fresh_tensors(variants.functional.schema):
            raise InputError(
                entry.at("structured"),
                f"{op.name} has no functional variant that takes the same arguments and returns "
                "only new tensors; declare one, or list it without 'structured'",
            )
        functional = self._member(out, variants.functional, required=True)
        inplace = self._member(out, variants.inplace, required=False) if variants.inplace else None
        meta = self._meta(out)
        impl = self._impl(out, meta)
        own_kernel = inplace is not None and inplace.entry.structured
        inplace_impl = self._impl(inplace, meta) if inplace and own_kernel else None
        if functional is None:
            return None
        return Group(
            meta,
            impl,
            inplace_impl,
            _wrapper(functional, out, meta),
            _wrapper(inplace, out, meta) if inplace else None,
            _wrapper(out, out, meta),
        )

    def _member(self, out: Listing, op: Operator, required: bool) -> Listing | None:
        member = self._listed.get(op.name)
        if member is not None and member.entry.in_group:
            return member
        delegate = f"'structured_delegate: {out.op.name}'"
        if self._is_excused(op):
            return None
        if member is not None:
            choice = "" if required else ", or 'structured: true' for a kernel of its own"
            self._report.error(
                member.entry.location,
                f"{out.op.name} is structured, and {op.name} is not; add {delegate}{choice}",
            )
        elif required:
            self._report.error(
                out.entry.at("structured"),
                f"{out.op.name} is structured, and its functional variant is missing; list "
                f"{op.name} with {delegate}",
            )
        return None

    def _meta(self, out: Listing) -> Meta:
        entry, op = out.entry, out.op
        if entry.infershape is not None:
            if entry.op_host is not None:
                raise InputError(entry.at("infershape"), "an op_host infers shapes too; keep one")
            return self._settings.function(entry, entry.infershape, entry.at("infershape"))
        if op.upstream_meta is not None:
            return op.upstream_meta
        if entry.op_host is not None:
            return OpHost(entry.op_host)
        raise InputError(
            entry.at("structured"),
            f"PyTorch has no meta function for {op.name}; add 'infershape: <function>' or "
            "'op_host: <name>', or list its variants unstructured",
        )

    def _impl(self, listing: Listing, meta: Meta) -> Impl:
        entry, op = listing.entry, listing.op
        upstream = meta if isinstance(meta, UpstreamMeta) else UpstreamMeta(None, None)
        if entry.structured_inherits not in (None, upstream.inherits or "MetaBase"):
            fix = f"write {upstream.inherits} or remove it" if upstream.inherits else "remove it"
            self._report.error(
                entry.at("structured_inherits"),
                f"the meta of {op.name} does not inherit {quote(str(entry.structured_inherits))}; "
                f"{fix}",
            )
        if entry.pass_iterator and (upstream.inherits is None or entry.op_host is not None):
            self._report.error(
                entry.at("pass_iterator"),
                "only a forwarded kernel whose meta is a TensorIterator can take one; remove "
                "'pass_iterator'",
            )
        precomputed = None
        with self._report.collecting():
            precomputed = _precomputed(listing, upstream.precomputed)
        if entry.op_host is not None:
            return Impl(op, self._op_host(listing, entry.op_host), None, pass_iterator=False)
        name = self._kernels(listing).get(BACKEND_KEY, default_kernel(listing))
        kernel = self._settings.function(entry, name, entry.location)
        return Impl(op, kernel, precomputed, entry.pass_iterator)

    def _op_host(self, listing: Listing, name: str) -> OpHost:
        entry, provided = listing.entry, self._settings.op_hosts
        if provided is not None and name not in provided:
            advice = self._report.suggest(name, sorted(provided), "add its host code to the build")
            raise InputError(entry.at("op_host"), f"the build has no op_host {name}; {advice}")
        if BACKEND_KEY in self._kernels(listing):
            raise InputError(entry.at("dispatch"), "the op_host launches the kernel; keep one")
        if entry.precomputed:
            raise InputError(
                entry.at("precomputed"),
                "an op_host takes the original arguments; remove 'precomputed'",
            )
        for argument in beyond_host_api(listing.op):
            if not str(argument.type).endswith("?"):
                raise InputError(
                    entry.at("op_host"),
                    f"host logic can't take {argument.type} {argument.name}; remove 'op_host', and "
                    "write the kernel in C++",
                )
        return OpHost(name)

    def _kernels(self, listing: Listing) -> dict[str, str]:
        return explicit_kernels(listing, self._settings, self._report)


def _precomputed(listing: Listing, upstream: Precompute | None) -> Precompute | None:
    written, location = listing.entry.precomputed, listing.entry.at("precomputed")
    if not written:
        return None
    if upstream is None:
        raise InputError(location, f"the meta of {listing.op.name} precomputes nothing; remove it")
    lines = upstream.to_list() + ([", ".join(map(str, upstream.add))] if upstream.add else [])
    if written is not True and _unspaced(written) != _unspaced(tuple(lines)):
        raise InputError(
            location,
            f"this is not what the meta of {listing.op.name} precomputes; write true, or {lines}",
        )
    return upstream


def _unspaced(lines: tuple[str, ...]) -> list[str]:
    return sorted("".join(line.split()) for line in lines)


def _wrapper(member: Listing, out: Listing, meta: Meta) -> Wrapper:
    # These metas check devices themselves, and admit 0-dim CPU tensors.
    meta_checks = isinstance(meta, OpHost) or (isinstance(meta, UpstreamMeta) and meta.inherits)
    choices = (member.entry.device_check, out.entry.device_check)
    checks = next(
        (c for c in choices if c is not None), member.op.checks_devices and not meta_checks
    )
    return Wrapper(op=member.op, origin=origin(member.entry), checks_devices=checks)
