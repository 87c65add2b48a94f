"""The set of generated files, and which op goes into which."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import replace
from pathlib import Path

from opwright.codegen.diagnostics import Report
from opwright.codegen.emit import declarations, text
from opwright.codegen.emit.c_shim import c_shim_files
from opwright.codegen.emit.shard import shard_source
from opwright.codegen.model import Backend, Forward, Group, ThroughOut

_SUPPORT = Path(__file__).parents[1] / "support"


def generate(backend: Backend, shards: int, report: Report) -> dict[str, str]:
    """Returns each file's text by its path under the output folder."""
    device = backend.device
    files = {
        f"opwright/{path.name}": f"{text.BANNER}\n{path.read_text('utf-8')}"
        for path in sorted(_SUPPORT.glob("opwright/*.h"))
    }

    # A hash of the name alone, so that no op moves when another is added.
    by_shard = _split(backend, lambda root: zlib.crc32(root.encode()) % shards)
    nothing = replace(backend, groups=(), unstructured=())
    for index in range(shards):
        files[f"{device}/register_{index}.cpp"] = shard_source(by_shard.get(index, nothing))

    by_header = _split(backend, lambda root: f"{device}/ops/{root}.h")
    files |= {path: declarations.op_header(part) for path, part in by_header.items()}
    files[f"{device}/ops.h"] = text.source_file(
        "#pragma once", text.includes(f'"{path}"' for path in by_header)
    )
    files[f"{device}/kernels.h"] = declarations.kernels_header(backend)
    return files | c_shim_files(backend, report)


def _split[Key: Hashable](
    backend: Backend, key_of_root: Callable[[str], Key]
) -> dict[Key, Backend]:
    groups: dict[Key, list[Group]] = defaultdict(list)
    unstructured: dict[Key, list[Forward | ThroughOut]] = defaultdict(list)
    for group in backend.groups:
        groups[key_of_root(group.out.op.root)].append(group)
    for wrapper in backend.unstructured:
        unstructured[key_of_root(wrapper.op.root)].append(wrapper)
    return {
        key: replace(backend, groups=tuple(groups[key]), unstructured=tuple(unstructured[key]))
        for key in [*groups, *unstructured]
    }
