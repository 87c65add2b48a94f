"""Writes docs/ops.md from the definitions and the backend files."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import yaml

from opwright import ir
from opwright.ir import Definition, DType, Promotion

_HEADER = """\
# Native ops

<!-- `tools/bazel run //tools:ops_table` writes this page from the definitions. -->

Each of PyTorch's ops below is native in its functional, in-place and `out=` forms, for any strides.
So are the ops that PyTorch builds from them, every view, and the [hand-written ones](libraries.md).

The dtypes are those that a definition computes in. *Floats* are float16, bfloat16, float32 and
float64, and *integers* are uint8 and the signed ones. Inputs may have any real dtypes that promote
to one of these.
"""
_TYPE_SETS = {"all": ir.ALL_TYPES, "floats": ir.FLOAT_TYPES, "integers": ir.INTEGER_TYPES}
_PROMOTIONS = {
    Promotion.TO_FLOAT: "; integers as floats",
    Promotion.TO_INT64: "; integers as int64 by default",
    Promotion.TO_BOOL: "; any as bool",
}
# runtime/ calls these definitions by name, so no backend file has them as an op_host.
_CALLED_BY = {
    "Cast": ["copy_", "fill_", "cat"],
    "Glu": ["glu"],
    "LayerNorm": ["native_layer_norm"],
    "LayerNormBackward": ["native_layer_norm_backward"],
    "LayerNormWeightBackward": ["native_layer_norm_backward"],
    "RmsNorm": ["_fused_rms_norm"],
    "RmsNormBackward": ["_fused_rms_norm_backward"],
    "RmsNormWeightBackward": ["_fused_rms_norm_backward"],
}


def page(root: Path) -> str:
    users = defaultdict(list, _CALLED_BY)
    backend = yaml.safe_load((root / "ops/backend.yaml").read_bytes())
    for section, prefix in (("supported", ""), ("custom", "opw::")):
        for entry in filter(lambda entry: "op_host" in entry, backend[section]):
            name = entry["group"].partition("(")[0].partition(".")[0]
            users[entry["op_host"]].append(prefix + name)
    files = [*root.glob("ops/*/*.py"), *root.glob("ops/*/*/definition.py")]
    lines = [_HEADER, "| PyTorch | Definition | Dtypes |", "|---|---|---|"]
    for file in sorted(files):
        for op, definition in ir.load_definitions(str(file)).items():
            names = ", ".join(f"`{name}`" for name in dict.fromkeys(users[op]))
            link = f"[`{definition.name}`](../{file.relative_to(root)})"
            kind = ", by rows" * definition.is_rowwise
            lines.append(f"| {names} | {link}{kind} | {_dtypes(definition)} |")
    return "\n".join([*lines, ""])


def _dtypes(definition: Definition) -> str:
    promotions = {mode.promotion for mode in definition.modes}
    note = _PROMOTIONS.get(promotions.pop(), "") if len(promotions) == 1 else ""
    return ", ".join(_type_names(set(definition.dtypes))) + note


def _type_names(dtypes: set[DType]) -> Iterator[str]:
    for name, members in _TYPE_SETS.items():
        if dtypes.issuperset(members):
            dtypes -= set(members)
            yield name
    yield from (str(dtype) for dtype in DType if dtype in dtypes)


if __name__ == "__main__":
    workspace = Path(os.environ["BUILD_WORKSPACE_DIRECTORY"])
    (workspace / "docs/ops.md").write_text(page(workspace), encoding="utf-8")
