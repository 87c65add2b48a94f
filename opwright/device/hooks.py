"""Any number of Python op hooks on the extension's one."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from opwright.device.native import Native

PreHook = Callable[[str, tuple[Any, ...]], object]
PostHook = Callable[[str, Any], object]


@dataclass(frozen=True, eq=False)
class HookHandle:
    pre: PreHook | None
    post: PostHook | None
    _owner: "Hooks"

    def remove(self) -> None:
        self._owner.remove(self)

    def __enter__(self) -> "HookHandle":
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()


class Hooks:
    def __init__(self, native: Native) -> None:
        self._native = native
        self._handles: list[HookHandle] = []
        self._thread = threading.local()

    def add(self, pre: PreHook | None, post: PostHook | None) -> HookHandle:
        if not all(hook is None or callable(hook) for hook in (pre, post)):
            raise TypeError("pre and post must be callable or None")
        handle = HookHandle(pre, post, self)
        self._handles.append(handle)
        self._native.set_op_hook(self._before, self._after)
        return handle

    def remove(self, handle: HookHandle) -> None:
        if handle in self._handles:
            self._handles.remove(handle)
        if not self._handles:
            self._native.set_op_hook(None, None)

    def _before(self, name: str, arguments: tuple[Any, ...]) -> None:
        self._call([handle.pre for handle in self._handles], name, arguments)

    def _after(self, name: str, results: tuple[Any, ...], error: BaseException | None) -> None:
        result = error or (results[0] if len(results) == 1 else results)
        self._call([handle.post for handle in reversed(self._handles)], name, result)

    def _call(self, hooks: Iterable[PostHook | None], name: str, value: Any) -> None:
        # A hook that prints or checks a tensor runs ops itself.
        if getattr(self._thread, "is_in_hook", False):
            return
        self._thread.is_in_hook = True
        try:
            for hook in filter(None, hooks):
                hook(name, value)
        finally:
            self._thread.is_in_hook = False
