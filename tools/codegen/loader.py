"""From backend files to the checked model. Every mistake goes into one report."""

from collections.abc import Collection, Iterable

from opwright.codegen.backend_file import read_backend_files
from opwright.codegen.catalog import Catalog, Listing
from opwright.codegen.diagnostics import Location, Report, quote
from opwright.codegen.entries import Section
from opwright.codegen.model import BACKEND_KEY, Backend
from opwright.codegen.name_clashes import check_name_clashes
from opwright.codegen.settings import Settings
from opwright.codegen.structured_rules import GroupBuilder, check_placement
from opwright.codegen.unstructured_rules import UnstructuredBuilder
from opwright.codegen.upstream import installed_operators, installed_version
from opwright.codegen.versions import Version

_UNNAMED_DEVICE = "privateuseone"  # PyTorch's own name for it.

Index = dict[Section, dict[str, Listing]]


def load_backend(
    paths: Iterable[str],
    report: Report,
    *,
    device: str | None = None,
    op_hosts: Collection[str] | None = None,
    torch_version: Version | None = None,
) -> Backend | None:
    """Returns the backend, or None if `report` has errors."""
    files = read_backend_files(paths, lambda: torch_version or installed_version(), report)
    backend_name = files.backend or BACKEND_KEY
    device = device or (_UNNAMED_DEVICE if backend_name == BACKEND_KEY else backend_name.lower())
    settings = Settings(
        backend_name,
        files.cpp_namespace or device,
        None if op_hosts is None else frozenset(op_hosts),
    )

    catalog = Catalog(installed_operators(), device, report)
    entries = [
        e for e in files.entries if e.section is not Section.SYMINT or e.name not in files.left_out
    ]
    index = _index(catalog.listings(entries), report)
    listed = index[Section.SUPPORTED] | index[Section.CUSTOM]
    kernels = [
        listing
        for section in (Section.CUSTOM, Section.SUPPORTED, Section.AUTOGRAD, Section.QUANT)
        for listing in index[section].values()
    ]
    symint = _symint(index[Section.SYMINT].values(), kernels, catalog, report)

    groups = GroupBuilder(listed, catalog, settings, report).groups()
    unstructured = UnstructuredBuilder(listed, symint, catalog, settings, report).wrappers(kernels)
    backend = Backend(
        device,
        settings.namespace,
        tuple(sorted(groups, key=lambda group: group.out.op.name)),
        tuple(sorted(unstructured, key=lambda wrapper: (wrapper.op.name, wrapper.key))),
    )
    locations: dict[str, Location] = {k.op.name: k.entry.location for k in reversed(kernels)}
    check_name_clashes(backend, locations, report)
    return None if report.errors else backend


def _index(listings: Iterable[Listing], report: Report) -> Index:
    index: Index = {section: {} for section in Section}
    repeats = set()
    for listing in listings:
        entry, op = listing.entry, listing.op
        check_placement(listing, report)
        first = index[entry.section].setdefault(op.name, listing)
        if first is not listing:
            if entry.location not in repeats:  # Once for a whole group.
                report.error(
                    entry.location,
                    f"{op.name} is already listed at {first.entry.location}; keep one",
                )
            repeats.add(entry.location)
        elif entry.section is Section.SUPPORTED and op.name in index[Section.CUSTOM]:
            declared = index[Section.CUSTOM][op.name].entry.location
            if entry.key_locations or not op.is_custom:
                report.error(
                    entry.location,
                    f"{op.name} is the custom op at {declared}; put its keys there, or rename it",
                )
    return index


def _symint(
    listings: Iterable[Listing], kernels: list[Listing], catalog: Catalog, report: Report
) -> dict[str, Listing]:
    names = {kernel.op.name for kernel in kernels} | catalog.refused
    symint = {}
    for listing in listings:
        entry, op = listing.entry, listing.op
        for key in entry.key_locations.keys() - {"device_check"}:
            if not entry.in_group:
                report.error(entry.at(key), f"'symint' only names ops; move {quote(key)} to the op")
        if op.name not in names:
            report.error(entry.location, f"{op.name} has no kernel; list it under 'supported' too")
        elif not op.schema.has_symint():
            report.error(entry.location, f"{op.name} takes no SymInt; remove it from 'symint'")
        else:
            symint[op.name] = listing
    return symint
