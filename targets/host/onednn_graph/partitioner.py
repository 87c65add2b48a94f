"""Lets oneDNN Graph choose partitions, and claims those that are worth it."""

import ctypes
import math
import weakref
from collections.abc import Sequence
from ctypes import c_void_p

import torch

from opwright.compiler import Claim, DeclinedError
from opwright.compiler.graph import Graph, Node, Users
from opwright.compiler.sizes import typical
from opwright.compiler.values import Tensor
from opwright.targets.host.machine import INSTRUCTION_SETS
from opwright.targets.host.onednn_graph import api
from opwright.targets.host.onednn_graph.api import Kind
from opwright.targets.host.onednn_graph.attention import is_plain_attention
from opwright.targets.host.onednn_graph.offer import Menu, Offer
from opwright.targets.host.onednn_graph.operators import Operator

WHOLE_MENU = Menu(
    frozenset(Kind), (torch.float32, torch.bfloat16), deepest_product=math.inf, has_attention=True
)
# With 16 registers, GELU inside a product costs ten times what a kernel of ours does. The product
# itself is 12% slower than the eager one, which a saved pass makes up for only if it is shallow.
# Attention takes 17% longer than eager products around a fused softmax.
_NARROW_MENU = Menu(
    WHOLE_MENU.kinds - {Kind.GELU}, (torch.float32,), deepest_product=128, has_attention=False
)

# Of metadef::kMaxOperands, one is for the result.
_MOST_INPUTS = 15


class OneDnnPartitioner:
    prefers_channels_last = True

    def __init__(self, extension: ctypes.CDLL) -> None:
        isa = INSTRUCTION_SETS[extension.opwright_active_isa()]
        self.menu = WHOLE_MENU if isa.name == "avx512" else _NARROW_MENU
        self._extension = extension
        self._library = api.Library(extension)
        extension.opwright_create_partition.restype = c_void_p
        extension.opwright_partition_op.restype = c_void_p

    def partition(self, graph: Graph, nodes: Sequence[Node], users: Users) -> list[Claim]:
        offer = Offer(graph, nodes, users, self.menu)
        if not offer.operators:
            return []
        self._extension.opwright_start_onednn()
        claims = []
        for proposal in self._library.propose(offer.ops()):
            operators = [offer.operators[i] for i in proposal.op_ids if i < len(offer.operators)]
            try:
                claims.append(self._claim(offer, proposal, operators))
            except DeclinedError as reason:
                for operator in operators:
                    operator.node.reason = str(reason) if operator.rule.is_heavy else ""
        return claims

    def _claim(self, offer: Offer, proposal: api.Proposal, operators: list[Operator]) -> Claim:
        if reason := self._objection(proposal, operators):
            self._library.destroy(proposal)
            raise DeclinedError(reason)
        ids = [*proposal.input_ids, *proposal.output_ids]
        ports = (api.LogicalTensor * len(ids))(*map(offer.example, ids))
        counts = len(proposal.input_ids), len(ids), torch.get_num_threads()
        address = self._extension.opwright_create_partition(proposal.handle, ports, *counts)
        if not address:
            raise DeclinedError("oneDNN could not compile it")
        return Claim(
            [operator.node for operator in operators],
            [offer.tensors[i] for i in proposal.input_ids],
            [offer.tensors[i].base for i in proposal.output_ids],
            _Kernel(self._extension, c_void_p(address)),
        )

    def _objection(self, proposal: api.Proposal, operators: list[Operator]) -> str | None:
        heavy = [operator for operator in operators if operator.rule.is_heavy]
        if not heavy or not proposal.is_supported or len(proposal.input_ids) > _MOST_INPUTS:
            return "oneDNN declined it"
        left = heavy[0].inputs[0]
        assert isinstance(left, Tensor)
        is_deep = (
            heavy[0].rule.kind is Kind.MATMUL
            and typical(left.shape[-1]) > self.menu.deepest_product
        )
        if is_deep or (len(heavy) > 1 and not self.menu.has_attention):
            return "its eager kernel is faster on this instruction set"
        has_softmax = any(operator.rule.kind is Kind.SOFTMAX for operator in operators)
        if (has_softmax or len(heavy) > 1) and not is_plain_attention(operators):
            return "oneDNN gets such attention wrong"
        return None


class _Kernel:
    def __init__(self, extension: ctypes.CDLL, partition: c_void_p) -> None:
        self.op_def: int = extension.opwright_partition_op(partition)
        weakref.finalize(self, extension.opwright_destroy_partition, partition).atexit = False
