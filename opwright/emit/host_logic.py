"""A definition's traits as C++ data, from which ops/defined makes its inference and tiling."""

import json
import math
from collections.abc import Iterable, Sequence

from opwright.ir import Definition, Scope
from opwright.ir.definition import Mode, Variant
from opwright.ir.parameters import Role

_HOST_LOGIC = """\
// {name}, from line {line}.
static constexpr ops::Mode k{op}Modes[] = {{
{modes}
}};
static constexpr ops::Traits k{op}Traits = {{
    .inputs = {{{inputs}}},
    .outputs = {{{outputs}}},
    .modes = k{op}Modes,
    .dtypes = {dtypes},
    .form = ops::Form::k{form},
    .is_contiguous = {contiguous},
    .needs_elements = {needs_elements},
    .no_axes_means_all = {no_axes_means_all}}};
OPWRIGHT_DEFINE_OP({op}, op) {{ ops::Define<k{op}Traits>(op, {{{attributes}}}); }}"""

_MODE = """\
    {{[]([[maybe_unused]] const InferContext& call) {{ return {applies}; }},
     ops::Promotion::k{promotion},
     /*fixed_inputs=*/{fixed}, /*row_outputs=*/{per_row}, /*cost=*/{cost}}},"""


def mask(bits: Iterable[int]) -> str:
    return bin(sum(1 << bit for bit in bits))


def define_host_logic(definition: Definition, variants: Sequence[Variant]) -> str:
    def roles(each: Iterable[Role]) -> str:
        return ", ".join(f"ops::Role::k{role.value}" for role in each)

    if not definition.is_rowwise:
        form = "Elementwise"
    else:
        form = "IndexedRows" if any(v.graph.reads_positions for v in variants) else "Rows"
    modes = [
        _mode(definition, mode, [variant for variant in variants if variant.mode == index])
        for index, mode in enumerate(definition.modes)
    ]
    return _HOST_LOGIC.format(
        name=definition.name,
        line=definition.body.__code__.co_firstlineno,
        op=definition.op_name,
        modes="\n".join(modes),
        inputs=roles(parameter.role for parameter in definition.inputs),
        outputs=roles(definition.result_roles(len(variants[0].graph.outputs))),
        dtypes=" | ".join(f"ops::BitOf(k{dtype.metadef_name})" for dtype in definition.dtypes),
        form=form,
        contiguous=json.dumps(definition.contiguous),
        needs_elements=json.dumps(definition.needs_elements),
        no_axes_means_all=json.dumps(definition.no_axes_means_all),
        attributes=", ".join(map(json.dumps, definition.attribute_names)),
    )


def _mode(definition: Definition, mode: Mode, variants: Sequence[Variant]) -> str:
    inputs = [parameter.name for parameter in definition.inputs]
    places = {name: f"call.inputs[{i}]" for i, name in enumerate(inputs)}
    places |= {name: f"call.attributes[{i}]" for i, name in enumerate(definition.attribute_names)}
    tests = [f"ops::Is({places[name]}, {_literal(value)})" for name, value in mode.fixed.items()]
    outputs = variants[0].graph.outputs if variants and definition.is_rowwise else ()
    return _MODE.format(
        applies=" && ".join(tests) or "true",
        promotion=mode.promotion.value,
        fixed=mask(i for i, name in enumerate(inputs) if name in mode.fixed),
        per_row=mask(i for i, output in enumerate(outputs) if output.scope is not Scope.ELEMENT),
        cost=min((variant.graph.cost for variant in variants), default=0),
    )


def _literal(value: object) -> str:
    if value is None:
        return "nullptr"
    if isinstance(value, str):
        # Byte by byte, unless that is plainly needless.
        plain = value.isascii() and value.replace("_", "").isalnum()
        return '"' + (value if plain else "".join(f"\\{byte:03o}" for byte in value.encode())) + '"'
    assert isinstance(value, int | float)
    return repr(float(value)) if math.isfinite(value) else f"{'-' * (value < 0)}ops::kInfinity"
