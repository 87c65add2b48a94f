"""Each mistake is reported once, at its place, with what to do."""

import re
import time

import pytest

MUL = "- {func: mul.Tensor, structured_delegate: mul.out}\n"
MUL_OUT = "- {func: mul.out, structured: true}\n"
F = "f(Tensor x) -> Tensor"

# The first `^` marks where the error points.
STRUCTURED = [
    ("- ^mull.Tensor", "unknown op 'mull.Tensor'; did you mean 'mul.Tensor'?"),
    ("- ^aten::abs", "unknown op 'aten::abs'; write abs"),
    ("- ^torch.ops.aten.abs.default", "; write abs"),
    ("- ^torch.mul", "name an overload: mul.Tensor"),
    ("- ^relu\n  neg", "'relu neg' is not one operator"),
    ("- ^abs(Tensor self) -> Tensor\n  neg(Tensor self) -> Tensor", "is not one operator"),
    ("- func: ^abs(Tensor self) -> Tensor\n    neg.out", "is not one operator"),
    ("- ^abs(Tensor self) -> Tensor\n  neg", "neg has joined this entry; start it with '- '"),
    ("- {func: nonzero.out, ^use_out_as_primary: true}", "depends on the data"),
    ("- {group: max.dim, op_host: Mul, ^precomputed: true}", "takes the original arguments"),
    ("- {group: cat, ^op_host: Mul}", "host logic can't take Tensor[] tensors"),
    ("- {group: convolution_backward, ^op_host: Mul}", "can't take bool[3] output_mask"),
    ("- {func: abs, op_api: ^[v2.13, v2.1]}", "put the older end first"),
    ("- ^mul", "name an overload: mul.Tensor, mul.out, mul.Scalar"),
    ("- {func: mul.Tensor, ^structured: true}", "a functional variant can't be 'structured'"),
    ("- {func: mul.out, ^structured_delegate: mul.out}", "an out variant, which can't delegate"),
    (
        "- {func: mul.Tensor, ^structured_delegate: add.out}\n" + MUL_OUT,
        "write 'structured_delegate: mul.out'",
    ),
    ("- {func: mul.out, ^structured: true}", "its functional variant is missing; list mul.Tensor"),
    ("- ^mul.Tensor\n" + MUL_OUT, "mul.Tensor is not; add 'structured_delegate: mul.out'"),
    (MUL + MUL_OUT + "- ^mul_.Tensor", "or 'structured: true' for a kernel of its own"),
    ("- {func: mul.Tensor, ^structured_delegate: mul.out}\n- mul.out", "needs a structured out"),
    ("- {func: tril_, ^structured: true}", "list tril.out with 'structured: true'"),
    (
        MUL + MUL_OUT + "- {func: mul_.Tensor, structured: true, ^structured_delegate: mul.out}",
        "and also delegates",
    ),
    ("- {func: view, ^structured_delegate: view.out}", "view has no out variant"),
    ("- group: ^where", "no meta function for where.self_out; add 'infershape"),
    ("- group: ^div", "several groups; name one of div.Tensor, div.Tensor_mode"),
    ("- group: ^view", "lacks a functional or an out variant"),
    ("- {group: mul, ^structured: false}", "a group is always structured"),
    ("- {group: mul, ^precomputed: [nonsense]}", "precomputes nothing"),
    ("- {group: max.dim, ^precomputed: [dim -> int d]}", "write true, or ['dim -> int dim']"),
    ("- {group: mul, ^structured_inherits: MetaBase}", "write TensorIteratorBase or remove it"),
    ("- {group: mm, ^structured_inherits: TensorIteratorBase}", "does not inherit"),
    ("- {group: mm, ^pass_iterator: true}", "whose meta is a TensorIterator"),
    ("- {func: mul.out, ^op_host: Mul}", "take the whole group with 'group: mul.out'"),
    ("- {group: mul, ^op_host: Mull}", "the build has no op_host Mull; did you mean 'Mul'?"),
    ("- {group: where, op_host: Mul, ^infershape: f}", "keep one"),
    (
        "- {func: resize, structured_delegate: resize.out}\n"
        "- {func: ^resize.out, structured: true, infershape: f}",
        "outputs are not const",
    ),
    ("- {func: abs, ^use_out_as_primary: true}", "goes on an unstructured out variant"),
    ("- {func: abs, dispatch: {^CPU: f}}", "can't take a kernel for 'CPU'"),
    ("- {func: abs, ^tags: nondeterministic_seeded}", "PyTorch sets the tags"),
    ("- {func: abs_, ^use_const_ref_for_mutable_tensors: true}", "fixes the C++ signature"),
    ("- abs\n- ^abs", "abs is already listed at a.yaml:2:3"),
    ("- group: mul\n- group: ^mul.out", "already listed"),
    ('- {func: mul.out, structured: ^"false"}', "write true or false, without quotes"),
    (MUL + "- {func: mul.out, ^structurd: true}", "did you mean 'structured'?"),
    ("- {func: abs, device_check: ^Nocheck}", "write ExactSame or NoCheck"),
    ("- {func: abs, ^func: neg}", "the key 'func' repeats line 2"),
    ("- ^{structured: true}", "one of 'func' and 'group'"),
    ("- ^[abs]", "found a list"),
    ("- {func: abs, impl_ns: ^'x { int y; }'}", "is not a C++ name"),
    ("- {func: abs, dispatch: {PrivateUse1: ^'f(); g'}}", "is not a C++ name"),
    ("- {group: mul, op_host: ^'Mul); exit(1'}", "is not a C++ name"),
    ("- {func: abs, op_api: ^[v2.1]}", "a range has two ends"),
    ("- {func: abs, op_api: ^latest}", "'latest' is not a version"),
]
CUSTOM = [
    ("- ^f", "needs its whole schema"),
    ("- ^toy::f(Tensor x) -> Tensor", "namespace is the device's name"),
    ("- ^f(Tensr x) -> Tensor", "unrecognized type Tensr"),
    ("- ^f(Tensor x;exit) -> Tensor", "'x;exit' is not a C++ name"),
    ("- ^f(Tensor new) -> Tensor", "'new' is reserved"),
    ("- ^f(Tensor in) -> Tensor", "'in' is a keyword to PyTorch"),
    ("- group: ^f.functional(Tensor x) -> Tensor", "rename the overload"),
    (f"- {{group: {F}, infershape: g, dispatch: {{^Meta: h}}}}", "can't take a kernel for 'Meta'"),
    (f"- {{func: {F}, ^int n) -> Tensor}}", "a schema with commas needs quotes"),
    ("- ^delete(Tensor x) -> Tensor", "'delete' is reserved"),
    ("- ^up/f(Tensor x) -> Tensor", "is not a C++ name"),
    ("- ^f(Tensor x, int x) -> Tensor", "two arguments are named 'x'"),
    ("- ^f(Tensor x, int n=exit(1)) -> Tensor", "is not a default for int n"),
    ("- ^f(Tensor x, int n=1, int m) -> Tensor", "follows an argument with a default"),
    ("- ^f(Tensor x, str s='é') -> Tensor", "printable ASCII"),
    ("- ^f(Tensor x, int[][] n) -> Tensor", "has no C++ form"),
    ("- ^direct(Tensor x) -> Tensor", "holds generated functions"),
    (f"- func: {F}\n  ^tags: pointwize", "did you mean 'pointwise'?"),
    ("- func: ^f(Tensor x) -> int\n  infershape: g", "returns only new tensors"),
    (f"- group: ^{F}", "add 'infershape: <function>'"),
    (f"- {F}\n- ^{F}", "already listed"),
    ("- f.a(Tensor x) -> Tensor\n- ^f.b(Tensor y) -> Tensor", "have one C++ signature"),
    ("- f.a(Tensor x) -> Tensor\n- ^f_a(Tensor y) -> Tensor", "are both f_a in C"),
]
FILES = [
    *((f"supported:\n{text}", message) for text, message in STRUCTURED),
    *((f"custom:\n{text}", message) for text, message in CUSTOM),
    ("^suported: []", "did you mean 'supported'?"),
    ("supported: []\n^supported: []", "repeats line 1"),
    ("supported: ^abs", "write a list of entries"),
    ("^- abs", "write a mapping"),
    ("supported: [^silu]\ncustom: [silu(Tensor x) -> Tensor]", "both PyTorch's op and a custom op"),
    ("backend: ^Xpu", "'xpu' is taken"),
    ("backend: ^CUDA", "PyTorch's own dispatch keys"),
    ("cpp_namespace: ^vendor::at", "a library's namespace"),
    ("all_version: ^[v1.0]", "use a listed version"),
    ("supported: [abs]\nsymint: [^abs]", "takes no SymInt"),
    ("symint: [^roll]", "list it under 'supported' too"),
    ("autograd: [{group: ^mul}]", "list it under 'supported'"),
    ("supported:\n^\t- abs", "use plain spaces (no tabs"),
    ("supported: [^*missing]", "no finished anchor"),
    ("supported: &loop [^*loop]", "no finished anchor"),
    ("supported: ^!!python/object:os.system []", "YAML tags have no meaning"),
    ("supported: []\n---\n^custom: []", "a second YAML document"),
    ("supported: []\n# ^\0", "save the file as UTF-8"),
]


@pytest.mark.parametrize(("marked", "message"), FILES)
def test_one_mistake_gives_one_error(gen, marked, message):
    before, _, after = marked.partition("^")
    line, column = before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1
    run = gen((before + after).encode(), flags=["--device=toy", "--op_hosts=Mul"])
    assert (run.status, run.files) == (1, {})
    (error,) = run.messages
    assert error.startswith(f"a.yaml:{line}:{column}: error: ")
    assert message in error


def test_every_mistake_of_every_file_is_reported_in_order(gen):
    run = gen(
        """
        cpp_namespace: one
        supported:
          - {func: abs, colour: red, structured: 3}
          - {func: nope, impl_ns: 9}
          - {func: mul.out, structured: true}
          - neg
        """,
        "cpp_namespace: two\nsupported: [neg]",
        "supported: [",
    )
    places = [message.partition(": ")[0] for message in run.messages]
    assert places == [
        *("a.yaml:3:17", "a.yaml:3:42", "a.yaml:4:12", "a.yaml:4:27", "a.yaml:5:21"),
        *("b.yaml:1:16", "b.yaml:2:13", "c.yaml:2:1"),
    ]


def test_a_mistake_leaves_earlier_output_alone(gen):
    good = gen("supported: [abs]")
    bad = gen("supported: [neg, nope]")
    assert (bad.status, bad.files) == (1, good.files)


def _alias_bomb():
    rows = [f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 9)}]" for n in range(1, 30)]
    return "\n".join(["k0: &k0 [x]", *rows])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param("#" * (9 << 20), "over 8 MiB", id="size"),
        pytest.param("[" * 1_000_000, "over 32 levels", id="nesting"),
        pytest.param("- " * 1_000_000, "over 32 levels", id="block nesting"),
        pytest.param(_alias_bomb(), "over 500,000 values", id="aliases"),
        pytest.param(f"custom: ['f({'(' * 100_000}) -> ()']", "over 8192", id="schema"),
    ],
)
def test_limits_are_refused_quickly(gen, content, message):
    start = time.process_time()
    (error,) = gen(content.encode()).messages
    assert re.match(r"a\.yaml:\d+:\d+: error: ", error)
    assert message in error
    assert time.process_time() - start < 2
