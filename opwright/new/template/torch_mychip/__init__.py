"""Makes `"mychip"` a PyTorch device. Once it is installed, `import torch` imports it."""

from opwright.device.backend import register

_backend = register("mychip")

explain = _backend.explain
fallbacks = _backend.fallbacks
map_host = _backend.map_host
no_fallback = _backend.no_fallback
op_hook = _backend.op_hook
reset_fallbacks = _backend.reset_fallbacks
