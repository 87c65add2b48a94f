"""What `opwright gen` writes, and what makes no difference to it."""

import os
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest

from opwright.cli.main import main
from opwright.codegen.upstream import Upstream
from tests.codegen.structured_groups import native_functions, structured_groups

CLEAN = """\
cpp_namespace: vendor
supported:
  - group: mul
  - abs
custom:
  - scale(Tensor x, int[2] by=[1,2], *, str mode='a b') -> (Tensor, Tensor)
"""
AS_SAVED = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16, big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "comments": CLEAN.replace("\n", "  # 算子 оператор عامل 🙂\n").encode(),
    "empty sections": (CLEAN + "autograd:\nsymint: []\nquant: ~\n").encode(),
    "document markers": f"---\n{CLEAN}...\n".encode(),
    "spacing": CLEAN.replace(", *, ", " ,*,").replace("[1,2]", " [1, 2]").encode(),
    "folded schema": CLEAN.replace(" *, ", "\n      *, ").encode(),
    "merge key": CLEAN.replace("group: mul", "<<: {group: mul}").encode(),
}


def sources(files):
    return "".join(text for name, text in files.items() if "register_" in name)


def changed(before, after):
    return {name for name in before.keys() | after.keys() if before.get(name) != after.get(name)}


@pytest.mark.parametrize("form", AS_SAVED)
def test_how_a_file_was_saved_makes_no_difference(gen, form):
    expected = gen(CLEAN)
    assert expected.status == 0
    assert gen(AS_SAVED[form]) == expected


def test_empty_file_is_an_empty_backend(gen):
    run = gen("# Nothing yet.")
    assert (run.status, run.messages) == (0, ["note: the files list no operator"])
    assert "#include" not in sources(run.files)


def test_short_form_means_the_long_form(gen):
    def without_comments(run):
        return {name: re.sub("//.*", "", text) for name, text in run.files.items()}

    long_form = """
        supported:
          - func: mul.Tensor(Tensor self, Tensor other) -> Tensor
            structured_delegate: mul.out
          - {func: mul_.Tensor, structured_delegate: mul.out}
          - {func: mul.out, structured: True, structured_inherits: TensorIteratorBase}
        """
    assert without_comments(gen("supported: [group: mul]")) == without_comments(gen(long_form))


def test_files_merge_across_a_group(gen):
    run = gen(
        "backend: Chip\nsupported: [{func: neg, structured_delegate: neg.out}]",
        "supported: [{func: neg.out, structured: true}]",
        flags=[],
    )
    assert "// a.yaml: neg\n" in run.files["chip/ops/neg.h"]
    assert "// b.yaml: neg.out\n" in run.files["chip/ops/neg.h"]
    assert "neg_(" not in run.files["chip/ops/neg.h"]


def test_only_unstructured_kernels_get_the_symint_suffix(gen):
    run = gen("supported: [group: topk, roll, narrow_copy]\nsymint: [topk.values, roll]")
    header = " ".join(run.files["toy/kernels.h"].split())
    assert "topk_out( const at::Tensor& self, int64_t k," in header
    assert "roll_symint(const at::Tensor& self, c10::SymIntArrayRef shifts," in header
    assert "narrow_copy(const at::Tensor& self, int64_t dim, int64_t start," in header


def test_op_host_entries_bind_the_runtime_under_any_device_name(gen):
    text = """
        supported: [{group: where, op_host: Select}]
        custom: [{group: 'gate(Tensor x) -> Tensor', op_host: Gate}]
        """
    run = gen(text, flags=["--device=chip", "--op_hosts=Select,Gate"])
    code = sources(run.files)
    assert "OPWRIGHT_DECLARE_OP(Select);" in code
    assert "host_op_where_self.Launch({condition, self, other}, {&out});" in code
    bound = 'Gate(), opwright::runtime::Meta::kOwn, "chip::gate", "chip::gate_", "chip::gate.out");'
    assert bound in " ".join(code.split())
    assert "(" not in run.files["chip/kernels.h"]


def test_version_marks_pick_entries_before_repeats_are_sought(gen):
    text = """
        official:
          - {func: abs, op_api: [v2.1, v2.12], impl_ns: old}
          - {func: abs, op_api: [v2.13, newest], impl_ns: recent}
          - {func: neg, acl_op: "v2.1, v2.12", dvm: all_version}
          - {func: _coalesce, sparse: all_version, dvm: all_version}
        quant: [int_repr]
        """
    run = gen(text, flags=["--device=toy", "--torch_version=2.13"])
    assert run.messages == [
        "note: keys with no effect here: dvm",
        "note: not generated, being marked for other versions of torch: 'neg'",
    ]
    code = sources(run.files)
    assert "recent::abs(" in code
    assert "old::abs(" not in code
    assert re.search(r'SparsePrivateUse1, m\) {\n  m.impl\("_coalesce"', code)
    assert re.search(r'QuantizedPrivateUse1, m\) {\n  m.impl\("int_repr"', code)
    assert code.count('m.impl("_coalesce"') == 1
    assert "old::abs(" in sources(gen(text, flags=["--device=toy", "--torch_version=2.12"]).files)


def test_boolean_op_api_keeps_the_dense_kernel_beside_a_sparse_mark(gen):
    code = sources(gen("supported: [{func: neg, op_api: true, sparse: all_version}]").files)
    assert re.findall(r"IMPL\(aten, (\w+)", code) == ["PrivateUse1", "SparsePrivateUse1"]


@pytest.mark.parametrize(
    ("entry", "check"),
    [
        ("_copy_from", None),
        ("_copy_from_and_resize", None),
        ("lstm.data", None),
        ("_pack_padded_sequence", None),
        ("type_as", None),
        ("multiply.Tensor", "AdmitCpuScalars"),
        ("convolution_overrideable", "AdmitCpuScalars"),
        ("{func: multiply.Tensor, device_check: ExactSame}", "Check"),
        ("{func: type_as, device_check: ExactSame}", "Check"),
        ("mm", "Check"),
        ("native_layer_norm", "Check"),
    ],
)
def test_default_device_check_refuses_no_call_that_pytorch_takes(gen, entry, check):
    found = re.search(r"SameDevice\(.*?\)\s*\.(\w+)", sources(gen(f"supported: [{entry}]").files))
    assert (found and found[1]) == check


def test_out_as_primary_passes_over_a_result_whose_size_depends_on_the_data(gen):
    code = sources(gen("use_out_as_primary: true\nsupported: [nonzero.out, abs.out]").files)
    registered = set(re.findall(r'm\.impl\("(.*?)"', code))
    assert registered == {"nonzero.out", "abs.out", "abs", "abs_"}


@pytest.mark.parametrize("other", ["CPU", "Autograd"])
def test_direct_function_and_shim_take_the_kernel_that_the_device_runs(gen, other):
    run = gen(
        f"""
        custom:
          - func: f(Tensor x) -> Tensor
            dispatch: {{{other}: a, CompositeExplicitAutograd: b}}
        """
    )
    assert "return ::CompositeExplicitAutograd_f(x);" in sources(run.files)
    assert "aoti_torch_toy_f(" in run.files["toy/c_shim_toy.h"]


def test_op_without_a_c_form_is_named(gen):
    (note,) = gen("supported: [unbind.int]").messages
    assert re.fullmatch("note: not in the C shim, .*: unbind.int", note)


def test_file_name_stays_in_its_comment(tmp_path):
    path = tmp_path / "ops\nint leaked;\\"
    path.write_text("supported: [abs]")
    assert main(["gen", str(path), f"--out={tmp_path}/out", "--device=toy"]) == 0
    assert "// ops_int leaked__: abs\n" in (tmp_path / "out/toy/ops/abs.h").read_text()


def test_order_of_entries_makes_no_difference(gen):
    names = list(structured_groups())[::5]
    expected = gen(f"supported: [{', '.join(f'group: {name}' for name in names)}]")
    random.Random(0).shuffle(names)
    assert gen(f"supported: [{', '.join(f'group: {name}' for name in names)}]") == expected


def test_output_is_the_same_in_every_process_and_torch_stays_unloaded(tmp_path):
    script = (
        "import sys; from opwright.cli.main import main; "
        "assert main(sys.argv[1:]) == 0; assert 'torch' not in sys.modules"
    )
    backend = Path(__file__).with_name("features.yaml")
    outputs = []
    for seed in "12":
        out = tmp_path / seed
        environment = os.environ | {"PYTHONHASHSEED": seed}
        command = [sys.executable, "-c", script, "gen", backend, "--out", out]
        subprocess.run(command, env=environment, check=True)
        outputs.append({p.relative_to(out): p.read_bytes() for p in out.rglob("*") if p.is_file()})
    assert outputs[0] == outputs[1]
    assert len(outputs[0]) > 20


@pytest.mark.parametrize(
    "entry",
    ["supported:\n- group: mul", "supported:\n- roll", "custom: ['f(Tensor x) -> Tensor']"],
)
def test_adding_an_op_changes_one_shard_and_the_shim(gen, entry):
    others = "".join(f"- group: {name}\n" for name in list(structured_groups())[:40])
    before = gen(f"supported:\n{others}").files
    after = gen(f"{entry}\n{others if 'supported' in entry else f'supported:{chr(10)}{others}'}")
    touched = changed(before, after.files)
    assert len([name for name in touched if name.endswith(".cpp")]) == 2
    for header in (name for name in touched if name.endswith(".h")):
        assert header not in sources(after.files), "no shard includes a header that changed"


def test_regenerating_touches_only_what_changed_and_removes_what_is_stale(gen):
    gen("supported: [abs, neg]")
    Path("out/toy/ops/mine.h").write_text("// Written by hand.")
    os.utime("out/toy/ops/abs.h", (0, 0))
    run = gen("supported: [abs]", flags=["--device=toy", "--shards=1"])
    assert Path("out/toy/ops/abs.h").stat().st_mtime == 0
    assert {name for name in run.files if re.search("ops/|register", name)} == {
        "toy/ops/abs.h",
        "toy/ops/mine.h",
        "toy/register_0.cpp",
    }


def test_hand_written_file_is_never_overwritten(gen):
    Path("out/toy").mkdir(parents=True)
    Path("out/toy/kernels.h").write_text("// Mine.")
    run = gen("supported: [abs]")
    assert (run.status, run.files) == (1, {"toy/kernels.h": "// Mine."})
    assert run.messages == [
        "out/toy/kernels.h: error: not a generated file; move it or change --out"
    ]


def test_check_validates_and_writes_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("good.yaml").write_text("supported: [abs]")
    assert main(["check", "good.yaml"]) == 0
    assert main(["check", "good.yaml", "absent.yaml"]) == 1
    assert capsys.readouterr().err.startswith("absent.yaml:1:1: error: No such file")
    assert os.listdir() == ["good.yaml"]


@pytest.mark.parametrize(
    "argv",
    [
        [],
        ["generate"],
        ["gen", "a.yaml"],
        ["gen", "--out=x"],
        ["gen", "a.yaml", "--out=x", "--shards=0"],
        ["gen", "a.yaml", "--out=x", "--device=../up"],
        ["check", "a.yaml", "--colour"],
    ],
)
def test_bad_command_line_shows_usage(argv, capsys):
    assert main(argv) == 2
    assert re.match("error: .*\nusage: opwright", capsys.readouterr().err)


def test_help_lists_the_flags(capsys):
    assert main(["gen", "--help"]) == 0
    assert "--shards" in capsys.readouterr().out


def test_lazy_index_agrees_with_torchgens_full_parse():
    upstream = Upstream()
    expected = {str(function.func.name): function.func for function in native_functions()}
    assert {op.name: op.schema for op in map(upstream.find, upstream.names) if op} == expected
