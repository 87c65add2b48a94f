"""The runner finds each kind of fault, and claims nothing that it did not see."""

import pytest

ATAN_CHECKS = ["forward", "noncontiguous", "offset", "out", "inplace", "grad"]
ALL_BUT_INPLACE_AND_OUT = ["forward", "noncontiguous", "offset", "grad"]


def failures(run):
    return {name: s for name, s in run.statuses.items() if s in ("wrong", "crashed")}


@pytest.mark.parametrize(
    ("fault", "op", "checks", "words"),
    [
        ("value", "atan", ALL_BUT_INPLACE_AND_OUT, "not close"),
        ("dtype", "atan", ALL_BUT_INPLACE_AND_OUT, "has dtype torch.float64"),
        ("shape", "atan", ALL_BUT_INPLACE_AND_OUT, "has shape"),
        ("device", "atan", ALL_BUT_INPLACE_AND_OUT, "is on cpu"),
        ("input", "atan", ALL_BUT_INPLACE_AND_OUT, "input storage 0 after the call"),
        ("strides", "atan", ["noncontiguous"], "with gaps"),
        ("offset", "atan", ["offset"], "at an offset"),
        ("gaps", "atan", ["out"], "input storage 1 after the call"),
        ("resize", "atan", ["out"], "out to be resized"),
        ("inplace", "atan", ["inplace"], "not close"),
        ("gradient", "tanh", ["grad"], "gradient 0"),
    ],
)
def test_a_fault_fails_the_checks_that_reach_it(conform, fault, op, checks, words):
    run = conform(f"--ops {op}", fault)
    assert run.status == 1
    assert failures(run) == {f"{op} {check}[float32]": "wrong" for check in checks}
    assert words in run.output
    assert run.row("float32")["match"] == "0.00%"
    assert run.report.find("testsuite").get("failures") == str(len(checks))


def test_rounding_within_the_tolerance_passes(conform):
    assert conform("--ops atan", "rounding").status == 0


def test_allow_exact_admits_only_what_is_nearer_the_truth(conform):
    options = "--ops log_softmax --dtypes bfloat16 --checks forward"
    assert conform(options, "exact").status == 1
    assert conform(f"{options} --allow-exact", "exact").status == 0
    assert conform("--ops atan --allow-exact", "value").status == 1
    assert conform("--ops tanh --allow-exact", "gradient").status == 1


def test_an_output_must_alias_as_on_the_cpu(conform):
    run = conform("--ops unfold_copy --checks forward", "alias")
    assert failures(run) == {"unfold_copy forward[float32]": "wrong"}
    assert "alias" in run.output.partition("WRONG")[2].partition("repeat")[0]


@pytest.mark.parametrize(
    ("fault", "words"), [("no_error", "raised nothing"), ("other_error", "something else")]
)
def test_an_error_input_must_raise_pytorchs_error(conform, fault, words):
    assert conform("--ops neg --checks errors").status == 0
    run = conform("--ops neg --checks errors", fault)
    assert (run.status, failures(run)) == (1, {"neg errors": "wrong"})
    assert words in run.output


def test_an_error_may_be_the_one_that_opinfo_expects_of_accelerators(conform):
    # The CPU has a kernel of its own for this op, which words a bad dimension differently.
    assert conform("--ops narrow_copy --checks errors").status == 0


def test_mixed_devices_must_raise(conform):
    run = conform("--ops where --checks errors", "mixed_devices")
    assert failures(run) == {"where errors": "wrong"}


@pytest.mark.parametrize(
    ("fault", "words"),
    [("segfault", "Segmentation fault"), ("exit", "exit status 0"), ("hang", "no answer for 3 s")],
)
def test_a_crash_costs_one_check(conform, fault, words):
    run = conform("--ops atan,tanh --timeout 3", fault)
    assert run.status == 1
    assert failures(run) == {"atan inplace[float32]": "crashed"}
    assert len(run.statuses) == 2 * len(ATAN_CHECKS)
    assert f"{words}, on the device" in run.output
    assert run.repeat_commands[0].endswith("--timeout 3")
    assert run.report.find("testsuite").get("errors") == "1"
    assert run.row("float32")["match"] == "50.00%"


def test_the_repeat_command_repeats_the_failure(conform):
    first = conform("--ops 'a?an,tanh' --dtypes float64,float32 --jobs 2", "strides")
    command = next(command for command in first.repeat_commands if "float32" in command)
    again = conform(command, device="")
    assert again.statuses == {"atan noncontiguous[float32]": "wrong"}
    finding = again.output.partition("WRONG")[2].partition("\n\n")[0]
    assert finding in first.output


def test_native_and_fallback_are_counted_apart(conform):
    run = conform("--ops mul,special.zeta --checks forward,noncontiguous --verbose")
    row = run.row("float32")
    assert (run.status, row["native"], row["fallback"], row["match"]) == (0, "1", "1", "100.00%")
    assert "fallback special.zeta float32 (aten::special_zeta" in run.output


def test_no_fallback_fails_an_op_that_falls_back(conform):
    run = conform("--ops mul,special.zeta --checks forward --no-fallback")
    assert failures(run) == {"special.zeta forward[float32]": "wrong"}
    assert "--no-fallback" in run.repeat_commands[0]


def test_a_fallback_in_the_backward_pass_is_reported(conform):
    run = conform("--ops unfold --checks grad --verbose", "backward_fallback")
    assert run.statuses == {"unfold grad[float32]": "native"}
    assert "backward falls back on aten::special_zeta" in run.output


def test_another_makers_device_is_never_called_native(conform):
    run = conform("--ops mul --checks forward", device="--device cpu")
    assert (run.status, run.statuses) == (0, {"mul forward[float32]": "matched"})
    assert "native" not in run.output


def test_random_and_sparse_entries_stay_out_of_the_rate(conform):
    run = conform("--ops mul,nn.functional.dropout,randn,empty,to_sparse --checks forward")
    row = run.row("float32")
    assert (row["native"], row["fallback"], row["random"], row["skipped"]) == ("1", "0", "3", "1")
    assert run.statuses["randn forward[float32]"] == "skipped"


def test_a_call_that_the_cpu_refuses_is_no_match(conform):
    # The float result does not fit in place.
    run = conform("--ops atan --dtypes int64 --checks inplace --verbose")
    assert (run.status, run.statuses) == (1, {"atan inplace[int64]": "skipped"})
    assert "the CPU raises RuntimeError" in run.output
    assert "no value was compared" in run.output


def test_bazels_shards_divide_the_ops(conform, monkeypatch, tmp_path):
    options = "--ops 'ata*,cos' --checks forward"
    whole = list(conform(options).statuses)
    monkeypatch.setenv("TEST_TOTAL_SHARDS", "3")
    monkeypatch.setenv("TEST_SHARD_STATUS_FILE", str(tmp_path / "sharded"))
    shards = []
    for index in range(3):
        monkeypatch.setenv("TEST_SHARD_INDEX", str(index))
        shards.append(list(conform(options).statuses))
    assert all(shards)
    assert sorted(name for shard in shards for name in shard) == sorted(whole)
    assert (tmp_path / "sharded").exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--ops div", "did you mean div.no_rounding_mode"),
        ("--dtypes float33", "'float33' is not a dtype"),
        ("--checks backward", "'backward' is not one of forward"),
        ("--shard 2/2", "INDEX/COUNT"),
        ("--jobs 0", "at least 1"),
        ("--dtypes int64 --checks grad", "nothing to run"),
        ("--import no_such_module", "--import no_such_module: ModuleNotFoundError"),
        ("--device nochip", "can't use the device 'nochip'"),
        ("--device cpu --no-fallback", "needs a device built with Opwright"),
        ("--junit no/such/folder/report.xml", "No such file or directory"),
        ("--known-failures no_such.yaml", "no_such.yaml: No such file or directory"),
    ],
)
def test_a_bad_option_gets_a_clear_error(conform, options, words):
    run = conform(f"--ops mul {options}")
    assert run.status == 2
    assert words in run.output


def test_a_device_that_crashes_on_import_ends_the_run(conform):
    run = conform("--ops mul", "import")
    assert run.status == 2
    assert "the device did not load: Aborted" in run.output
