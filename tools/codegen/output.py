"""Puts generated files on disk, touching only what changed and only what is ours."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from opwright.codegen.emit.text import BANNER


def write_files(directory: Path, device: str, files: Mapping[str, str]) -> None:
    """Raises OSError, with no file changed, if one is in the way or can't be written."""
    banner = BANNER.encode()
    changed = {}
    for name, text in files.items():
        path, content = directory / name, text.encode()
        old = path.read_bytes() if path.exists() else b""
        if old and not old.startswith(banner):
            raise FileExistsError(0, "not a generated file; move it or change --out", str(path))
        if old != content:  # An untouched file keeps its time, so make won't rebuild it.
            changed[path] = content

    # A leftover shard would register its operators a second time.
    wanted = {directory / name for name in files}
    stale = [
        path
        for pattern in ("register_*.cpp", "ops/*.h")
        for path in (directory / device).glob(pattern)
        if path not in wanted and path.is_file() and path.read_bytes().startswith(banner)
    ]

    for folder in {path.parent for path in changed}:
        folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".opwright-", dir=directory) as staging:
        staged = {path: Path(staging, str(index)) for index, path in enumerate(changed)}
        for path, content in changed.items():
            staged[path].write_bytes(content)
        for path, source in staged.items():
            os.replace(source, path)
    for path in stale:
        path.unlink()
