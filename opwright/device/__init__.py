"""The Python side of any backend that `opwright_backend` builds."""

# First, since importing torch may autoload a backend, which needs the modules below whole.
import torch  # noqa: F401

from opwright.device.backend import Backend, register, registered_backend

__all__ = ["Backend", "register", "registered_backend"]
