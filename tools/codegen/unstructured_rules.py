"""Turns entries into the wrappers that call a kernel without a meta."""

from collections.abc import Iterable, Mapping

from torchgen.model import SchemaKind

from opwright.codegen.catalog import Catalog, Listing
from opwright.codegen.custom_schema import returns_fresh_tensors
from opwright.codegen.diagnostics import InputError, Report
from opwright.codegen.dispatch_table import COMPOSITE_KEYS, explicit_kernels, implied_kernels
from opwright.codegen.entries import Section
from opwright.codegen.model import BACKEND_KEY, Forward, ThroughOut
from opwright.codegen.settings import Settings, origin


class UnstructuredBuilder:
    def __init__(
        self,
        listed: Mapping[str, Listing],
        symint: Mapping[str, Listing],
        catalog: Catalog,
        settings: Settings,
        report: Report,
    ) -> None:
        self._listed = listed
        self._symint = symint
        self._catalog = catalog
        self._settings = settings
        self._report = report

    def wrappers(self, listings: Iterable[Listing]) -> list[Forward | ThroughOut]:
        wrappers: dict[tuple[str, str], Forward | ThroughOut] = {}
        for listing in listings:
            with self._report.collecting():
                forwards = self._forwards(listing)
                derived = self._through_out(listing, forwards)
                for wrapper in forwards + derived:
                    if (wrapper.op.name, wrapper.key) not in wrappers:
                        wrappers[wrapper.op.name, wrapper.key] = wrapper
                    elif not (wrapper.op.is_custom and listing.entry.section is Section.SUPPORTED):
                        raise InputError(
                            listing.entry.location,
                            f"{wrapper.op.name} has two kernels for {wrapper.key}; keep one",
                        )
        return list(wrappers.values())

    def _forwards(self, listing: Listing) -> list[Forward]:
        entry, op = listing.entry, listing.op
        main = self._listed.get(op.name)
        below = main is not None and self._runs_below_autograd(main)
        explicit = explicit_kernels(listing, self._settings, self._report)
        kernels = implied_kernels(listing, has_backend_kernel=below) | explicit
        if main is not None and main.entry.in_group:
            kernels.pop(BACKEND_KEY, None)

        symint = self._symint.get(op.name)
        choices = (entry.device_check, symint.entry.device_check if symint else None)
        chosen = next((c for c in choices if c is not None), None)
        checks_devices = op.checks_devices if chosen is None else chosen
        forwards = []
        for key, name in kernels.items():
            # A Meta kernel has to carry symbolic sizes through.
            takes_symint = symint is not None or (key == "Meta" and op.schema.has_symint())
            suffix = "_symint" if takes_symint and key not in explicit else ""
            forwards.append(
                Forward(
                    op=op,
                    origin=origin(entry),
                    checks_devices=checks_devices and key != "Meta",
                    admits_cpu_scalars=chosen is None and op.admits_cpu_scalars,
                    key=key,
                    symint=takes_symint,
                    # An autograd kernel calls the one below it, which reports the call.
                    observed=key != "Meta" and not (key.startswith("Autograd") and below),
                    kernel=self._settings.function(entry, name + suffix, entry.location),
                )
            )
        return forwards

    def _runs_below_autograd(self, listing: Listing) -> bool:
        keys = implied_kernels(listing, has_backend_kernel=True)
        keys |= explicit_kernels(listing, self._settings, self._report)
        return listing.entry.in_group or any(
            key in keys for key in (BACKEND_KEY, COMPOSITE_KEYS[0])
        )

    def _through_out(self, listing: Listing, forwards: list[Forward]) -> list[ThroughOut]:
        """The variants of an out entry that are not listed themselves."""
        entry, op = listing.entry, listing.op
        if not entry.use_out_as_primary or entry.faulty:
            return []
        primary = next((f for f in forwards if f.key == BACKEND_KEY), None)
        variants = self._catalog.variants(op) if op.kind is SchemaKind.out else None
        functional = variants.functional if variants else None
        if not (primary and variants and functional and returns_fresh_tensors(functional.schema)):
            if "use_out_as_primary" in entry.key_locations:
                raise InputError(
                    entry.at("use_out_as_primary"),
                    "this key goes on an unstructured out variant whose functional variant takes "
                    "the same arguments and returns new tensors; remove it here",
                )
            return []
        if "dynamic_output_shape" in functional.tags:
            if "use_out_as_primary" in entry.key_locations:
                raise InputError(
                    entry.at("use_out_as_primary"),
                    f"the size of the result of {functional.name} depends on the data; remove this "
                    "key, and list that variant with a kernel of its own",
                )
            return []
        return [
            ThroughOut(
                op=variant,
                origin=primary.origin,
                checks_devices=primary.checks_devices,
                admits_cpu_scalars=primary.admits_cpu_scalars,
                symint=primary.symint,
                primary=primary,
                functional=functional,
            )
            for variant in (functional, variants.inplace)
            if variant is not None and variant.name not in self._listed
        ]
