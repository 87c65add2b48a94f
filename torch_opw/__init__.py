"""The `opw` device. Importing this package makes `"opw"` and `torch.opw` available."""

from opwright.device.backend import register
from torch_opw import compiling, derivatives

_backend = register("opw", compiling.describe)
derivatives.register()

explain = _backend.explain
fallbacks = _backend.fallbacks
map_host = _backend.map_host
metadef_version = _backend.metadef_version
no_fallback = _backend.no_fallback
op_hook = _backend.op_hook
reset_fallbacks = _backend.reset_fallbacks
