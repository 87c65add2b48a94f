"""Where a worker is, kept in shared memory so that it outlasts a crash."""

import ctypes
import time
from multiprocessing.sharedctypes import RawValue


class _Position(ctypes.Structure):
    _fields_ = (
        ("sample", ctypes.c_int64),
        ("on_device", ctypes.c_bool),
        ("since", ctypes.c_double),
    )


class Cursor:
    def __init__(self) -> None:
        self._position = RawValue(_Position)
        self.move(None, on_device=False)

    def move(self, sample: int | None, *, on_device: bool) -> None:
        self._position.sample = -1 if sample is None else sample
        self._position.on_device = on_device
        self._position.since = time.monotonic()

    @property
    def sample(self) -> int | None:
        return None if self._position.sample < 0 else int(self._position.sample)

    @property
    def on_device(self) -> bool:
        return bool(self._position.on_device)

    @property
    def seconds_still(self) -> float:
        return time.monotonic() - float(self._position.since)
