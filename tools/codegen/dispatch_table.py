"""Which kernel an entry gives to which dispatch key."""

from torchgen.api import cpp

from opwright.codegen.catalog import Listing
from opwright.codegen.diagnostics import InputError, Report, quote
from opwright.codegen.entries import Section
from opwright.codegen.model import AUTOGRAD_KEY, BACKEND_KEY, QUANTIZED_KEY, SPARSE_KEY
from opwright.codegen.settings import Settings

COMPOSITE_KEYS = ("CompositeExplicitAutograd", "CompositeImplicitAutograd")
_DEVICE_KEYS = (BACKEND_KEY, AUTOGRAD_KEY, QUANTIZED_KEY, SPARSE_KEY)
# PyTorch's own operators already have kernels under these, and so do structured custom ops.
_CUSTOM_KEYS = (*_DEVICE_KEYS, *COMPOSITE_KEYS, "Autograd", "CPU", "Meta")


def default_kernel(listing: Listing) -> str:
    return cpp.name(listing.op.schema)


def explicit_kernels(listing: Listing, settings: Settings, report: Report) -> dict[str, str]:
    """The entry's `dispatch`, with the backend's name read as PrivateUse1."""
    allowed = _CUSTOM_KEYS if listing.op.is_custom and not listing.entry.in_group else _DEVICE_KEYS
    aliases = {key.replace(BACKEND_KEY, settings.backend): key for key in _DEVICE_KEYS}
    kernels: dict[str, str] = {}
    for row in listing.entry.dispatch:
        key = aliases.get(row.key, row.key)
        with report.collecting():
            if key not in allowed:
                raise InputError(
                    row.location,
                    f"{listing.op.name} can't take a kernel for {quote(row.key)}; use one of "
                    f"{', '.join(allowed)}",
                )
            if key in kernels:
                raise InputError(row.location, f"{key} has two kernels; keep one")
            if key in COMPOSITE_KEYS and any(other in kernels for other in COMPOSITE_KEYS):
                raise InputError(row.location, "an op has one composite kernel; keep one")
            kernels[key] = row.kernel
    return kernels


def implied_kernels(listing: Listing, has_backend_kernel: bool) -> dict[str, str]:
    """The kernels that follow from the entry's section and marks, by key."""
    entry, name = listing.entry, default_kernel(listing)
    kernels = {SPARSE_KEY: f"{name}_sparse"} if entry.sparse else {}
    if not entry.dense:
        return kernels
    if entry.section is Section.AUTOGRAD:
        kernels[AUTOGRAD_KEY] = f"{name}_autograd" if has_backend_kernel else name
    elif entry.section is Section.QUANT:
        kernels[QUANTIZED_KEY] = f"{name}_quantized"
    elif entry.section is Section.SUPPORTED:
        kernels[BACKEND_KEY] = name
    elif not entry.dispatch:
        # Without a tensor, a call never reaches a device's key.
        takes_tensor = any(a.type.is_tensor_like() for a in listing.op.schema.arguments.flat_all)
        kernels[BACKEND_KEY if takes_tensor else COMPOSITE_KEYS[0]] = name
    return kernels
