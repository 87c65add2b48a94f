"""Any number of Python op hooks on the extension's one."""

from collections.abc import Callable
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
        for handle in self._handles.copy():
            if handle.pre:
                handle.pre(name, arguments)

    def _after(self, name: str, results: tuple[Any, ...], error: BaseException | None) -> None:
        result = error or (results[0] if len(results) == 1 else results)
        for handle in self._handles[::-1]:
            if handle.post:
                handle.post(name, result)
