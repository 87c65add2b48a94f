"""The expanders that ship, and a user's own."""

import copy

import pytest
import torch
import torch.nn.functional as F

import torch_opw
from opwright import ir
from opwright.compiler import (
    DeclinedError,
    Format,
    axis_list,
    expander,
    other_axes,
    required_attributes,
    same_formats,
    supported_formats,
)
from opwright.compiler.expansion import EXPANDERS
from tests.compiler.support import assert_matches, check, on_device


def leaf(*shape):
    return torch.randn(shape, requires_grad=True)


def image():
    return torch.randn(3, 6, 5, 7).contiguous(memory_format=torch.channels_last).requires_grad_()


def labels():
    return torch.tensor([1, 4, -100, 0, 4])


def batch_norm(training):
    return lambda x, w, b, mean, var: F.batch_norm(x, mean, var, w, b, training=training)


def statistics():
    return leaf(6), leaf(6), torch.randn(6), torch.rand(6) + 0.5


CASES = {
    "layer_norm": (
        lambda x, w, b: F.layer_norm(x, (4, 9), w, b),
        lambda: (leaf(3, 4, 9), leaf(4, 9), leaf(4, 9)),
    ),
    "layer_norm_of_a_vector": (lambda x, w: F.layer_norm(x, (9,), w), lambda: (leaf(9), leaf(9))),
    "rms_norm": (lambda x, w: F.rms_norm(x, (9,), w), lambda: (leaf(3, 4, 9), leaf(9))),
    "group_norm": (
        lambda x, w, b: F.group_norm(x, 2, w, b),
        lambda: (leaf(3, 6, 5), leaf(6), leaf(6)),
    ),
    "group_norm_channels_last": (lambda x: F.group_norm(x, 3), lambda: (image(),)),
    "instance_norm": (F.instance_norm, lambda: (leaf(3, 6, 5),)),
    "batch_norm_training": (batch_norm(True), lambda: (leaf(3, 6, 5), *statistics())),
    "batch_norm_channels_last": (batch_norm(True), lambda: (image(), *statistics())),
    "batch_norm_inference": (batch_norm(False), lambda: (image(), *statistics())),
    "safe_softmax": (
        lambda x: torch.ops.aten._safe_softmax(x, -1),
        lambda: (torch.tensor([[0.0, 1], [-torch.inf] * 2], requires_grad=True),),
    ),
    "activations": (
        lambda x: F.hardswish(x) + F.logsigmoid(x) + F.mish(x) + F.relu6(x),
        lambda: (leaf(4, 9),),
    ),
    "glu": (F.glu, lambda: (torch.randn(4, 10),)),
    "cross_entropy": (F.cross_entropy, lambda: (leaf(5, 7), labels())),
    "weighted_cross_entropy": (F.cross_entropy, lambda: (leaf(5, 7), labels(), torch.rand(7))),
    "unreduced_nll": (
        lambda x, t: F.nll_loss(x, t, reduction="none"),
        lambda: (leaf(5, 7), labels()),
    ),
    "nll_of_one_row": (
        lambda x, t: F.nll_loss(x, t, reduction="sum"),
        lambda: (leaf(7), torch.tensor(3)),
    ),
    "losses": (
        lambda x, y: (
            F.mse_loss(x, y) + F.huber_loss(x, y) + F.binary_cross_entropy_with_logits(x, y)
        ),
        lambda: (leaf(5, 7), torch.rand(5, 7)),
    ),
    "dropout": (lambda x: torch.native_dropout(x, 0.3, True)[0], lambda: (leaf(9, 11),)),
    "transposed_dropout": (lambda x: F.dropout(x.T, 0.5), lambda: (leaf(9, 11),)),
    "max_pool": (lambda x: F.max_pool2d(x.log(), 3, 2, 1), lambda: (torch.randn(2, 3, 9, 8) + 2,)),
}
HELPERS = {"_assert_scalar", "arange", "bernoulli", "constant_pad_nd", "copy_", "empty_strided"}


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_is_right_and_leaves_nothing_out(name, dynamic):
    function, make_inputs = CASES[name]
    reports = check(function, *make_inputs(), dynamic=dynamic)
    left_out = [each for report in reports for each in report.left_out if "aten" in each[0]]
    # Symbolic channels may not be known to divide into groups.
    assert dynamic or [each for each in left_out if each[0].split(".")[1] not in HELPERS] == []


def test_a_target_out_of_bounds_raises():
    with pytest.raises(RuntimeError, match="target is out of bounds"):
        torch.compile(F.cross_entropy, backend="opw")(
            *on_device((torch.randn(2, 3), torch.tensor([0, 3])))
        )


@pytest.mark.parametrize(
    "make_optimizer",
    [
        lambda parameters: torch.optim.AdamW(parameters, lr=0.1),
        lambda parameters: torch.optim.SGD(parameters, lr=0.1, momentum=0.9, weight_decay=0.01),
        lambda parameters: torch.optim.RMSprop(parameters, lr=0.1, foreach=True),
    ],
)
def test_an_optimizer_step_is_one_kernel_for_each_parameter(make_optimizer):
    reference = torch.nn.Linear(7, 5)
    model = copy.deepcopy(reference).to("opw")
    theirs, ours = make_optimizer(reference.parameters()), make_optimizer(model.parameters())
    step = torch.compile(ours.step, backend="opw")
    for _ in range(3):
        for expected, actual in zip(reference.parameters(), model.parameters(), strict=True):
            expected.grad = torch.randn_like(expected)
            actual.grad = expected.grad.to("opw")
        theirs.step()
        explanation = torch_opw.explain(step)
        assert_matches(model.state_dict(), reference.state_dict())
    # Dynamo moves step counts to the device, where each has a kernel of one element.
    shapes = [
        step.tiling_data["merged_shape"] for step in explanation.steps if not step.is_fallback
    ]
    assert sorted(shape for shape in shapes if shape != [1, 1]) == [[1, 5], [1, 35]]


@torch.library.custom_op("tests::blend", mutates_args=())
def blend(x: torch.Tensor, y: torch.Tensor, share: float | None = None) -> torch.Tensor:
    share = 0.5 if share is None else share
    return x * share + y * (1 - share)


blend.register_fake(lambda x, y, share=None: x + y)


@ir.elementwise(ir.FLOAT_TYPES)
def blended(x: ir.Value, y: ir.Value, share: ir.Scalar) -> ir.Value:
    return x * share + y * (1 - share)


def expand_blend(b, x, y, share):
    return b.apply(blended, x, y, share)


@pytest.fixture
def register():
    yield lambda body, *validators: expander(torch.ops.tests.blend.default, validators=validators)(
        body
    )
    del EXPANDERS[torch.ops.tests.blend.default]


def test_a_users_definition_fuses(register):
    register(
        expand_blend,
        same_formats,
        required_attributes("share"),
        supported_formats([Format.CHANNELS_LAST] * 2),
    )
    (report,) = check(
        lambda x, y: blend(x.exp(), y, 0.3).sum(1), image().detach(), image().detach()
    )
    assert report.fused_groups == [("exp", "blended", "total")]
    assert report.left_out == []


def test_a_users_expander_may_call_other_ops(register):
    register(lambda b, x, y, share: b.call(torch.ops.aten.lerp.Scalar, y, x, share))
    (report,) = check(
        lambda x, y: blend(x, y, 0.3), torch.randn(3, 4), torch.randn(3, 4), dynamic=True
    )
    assert report.fused_groups == [("lerp",)]


def refuse(b, *arguments):
    raise DeclinedError("it is Tuesday")


@pytest.mark.parametrize(
    ("body", "validators", "reason"),
    [
        (
            expand_blend,
            [same_formats],
            "the formats differ: channels-last, contiguous, channels-last",
        ),
        (expand_blend, [required_attributes("share")], "it lacks share"),
        (expand_blend, [supported_formats([Format.CONTIGUOUS] * 2)], "are not supported"),
        (expand_blend, [lambda b: f"{b.target.name} is busy"], "opw is busy"),
        (refuse, [], "it is Tuesday"),
        (lambda b, x, y, share: (x, y), [], "gave 2 results, not 1"),
        (lambda b, x, y, share: b.apply("Total", x, dim=0), [], "the wrong shape"),
        (lambda b, x, y, share: b.apply("Gt", x, y), [], "the wrong dtype"),
        (lambda b, x, y, share: b.apply("Neg", y), [], "the wrong format"),
    ],
)
def test_a_failed_check_leaves_the_op_eager(register, body, validators, reason):
    register(body, *validators)
    (report,) = check(blend, image().detach(), torch.randn(3, 6, 5, 7))
    ((op, why),) = report.left_out
    assert op == "tests.blend.default"
    assert reason in why
    assert report.fused_groups == []


def test_axis_lists():
    assert axis_list([-1, 0], 3) == (0, 2)
    assert axis_list(None, 2) == (0, 1)
    assert other_axes(1, 4) == (0, 2, 3)


def test_a_constant_channel_has_no_running_variance():
    norm = torch.nn.BatchNorm2d(3, momentum=1.0, device="opw")
    torch.compile(norm, backend="opw")(torch.full((7, 3, 11, 13), 1000.1, device="opw"))
    assert norm.running_var.tolist() == [0, 0, 0]


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8], ids=str)
def test_clamp_does_not_wrap_a_bound(dtype, dynamic):
    def function(x, high):
        return x.clamp(-200, 3), x.clamp_min(-1), x.clamp_max(high)

    x = torch.arange(90).to(dtype)
    compiled = torch.compile(function, backend="opw", dynamic=dynamic, fullgraph=True)
    assert_matches(compiled(x.to("opw"), 300), function(x, 300))
