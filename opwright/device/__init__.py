"""The Python side of any backend that `opwright_backend` builds."""

from opwright.device.backend import Backend, register, registered_backend

__all__ = ["Backend", "register", "registered_backend"]
