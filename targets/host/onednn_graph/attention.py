"""The one form of attention that oneDNN is trusted with.

It proposes many more. Its kernel for them ignores the softmax's axis, misreads a mask or a batch of
another rank, and crashes on a mask that is the sum's first operand.
"""

import itertools
from collections.abc import Sequence

from opwright.compiler.values import Tensor
from opwright.targets.host.onednn_graph.api import Attribute, Kind
from opwright.targets.host.onednn_graph.operators import Operator

_RANK = 4
_MIDDLES = [
    [*scale, *mask, Kind.SOFTMAX]
    for scale in ([], [Kind.MULTIPLY], [Kind.DIVIDE])
    for mask in ([], [Kind.ADD])
]


def is_plain_attention(operators: Sequence[Operator]) -> bool:
    """softmax(q @ k * number + mask, -1) @ v, where the number and the mask are optional."""
    kinds = [operator.rule.kind for operator in operators]
    if kinds not in [[Kind.MATMUL, *middle, Kind.MATMUL] for middle in _MIDDLES]:
        return False
    first, *middle, last = operators
    (scores,) = first.node.buffers
    factors = [*first.inputs, *last.inputs]
    return (
        len(factors) == 4
        and all(
            isinstance(x, Tensor) and x.rank == _RANK and x.shape[:2] == scores.shape[:2]
            for x in factors
        )
        and all(b.inputs[0] is a.node.buffers[0] for a, b in itertools.pairwise(operators))
        and all(_is_plain_step(operator, scores) for operator in middle)
    )


def _is_plain_step(operator: Operator, scores: Tensor) -> bool:
    if operator.rule.kind is Kind.SOFTMAX:
        return operator.attributes[Attribute.AXIS] in (-1, _RANK - 1)
    other = operator.inputs[1]
    if not isinstance(other, Tensor):
        return operator.rule.kind is not Kind.ADD
    is_mask = other.rank == _RANK and other.shape[-1] == scores.shape[-1]
    return operator.rule.kind is Kind.ADD and is_mask
