from pathlib import Path

import pytest

INPLACE = "- {op: atan, checks: [inplace], reason: a test}\n"


def test_a_known_failure_passes_the_run_and_lowers_the_rate(conform):
    run = conform("--ops atan", "inplace", INPLACE)
    assert (run.status, run.row("float32")["match"]) == (0, "0.00%")
    assert run.report.find(".//skipped").get("message") == "known: a test"


def test_an_entry_that_passes_fails_the_run(conform):
    run = conform("--ops atan", known="# A comment.\n" + INPLACE)
    assert run.status == 1
    assert "STALE atan float32 inplace" in run.output
    assert "known.yaml:2" in run.output
    assert run.report.find("testsuite").get("failures") == "1"


@pytest.mark.parametrize("options", ["--ops tanh", "--checks forward", "--sample 0"])
def test_an_entry_that_did_not_run_in_full_is_not_stale(conform, options):
    assert conform(f"--ops atan {options}", known=INPLACE).status == 0


@pytest.mark.parametrize(
    ("keys", "status"),
    [
        ("checks: [inplace], dtypes: [float32]", 0),
        ("checks: [inplace], dtypes: [float64]", 1),
        ("checks: [out]", 1),
        ("checks: [inplace], torch: [1.10]", 1),
        ("checks: [inplace], crashes: true", 1),
    ],
)
def test_an_entry_excuses_only_what_it_names(conform, keys, status):
    known = f"- {{op: atan, reason: a test, {keys}}}"
    assert conform("--ops atan --checks inplace", "inplace", known).status == status


def test_a_crash_must_be_declared(conform):
    options = "--ops atan --checks inplace"
    assert conform(options, "segfault", INPLACE).status == 1
    assert conform(options, "segfault", INPLACE.replace("}", ", crashes: true}")).status == 0


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("- {op: [", "not valid YAML"),
        ("op: atan", "expected a list"),
        ("- atan", ":1: an entry is a mapping"),
        ("- {op: atan, checks: [out]}", "'reason' is missing"),
        ("- {op: atan, checks: [out], reason: }", "'reason' must be text"),
        ("- {op: atann, checks: [out], reason: r}", "did you mean atan"),
        ("- {op: atan, checks: out, reason: r}", "'checks' must be a list"),
        ("- {op: atan, checks: [outs], reason: r}", "unknown check 'outs'"),
        ("- {op: atan, checks: [out], dtype: [bool], reason: r}", "unknown key 'dtype'"),
        ("- {op: atan, checks: [out], dtypes: [f32], reason: r}", "'f32' is not a dtype"),
        ("- {op: atan, checks: [errors], dtypes: [bool], reason: r}", "have no dtype"),
        ("- {op: atan, op: tanh, checks: [out], reason: r}", "'op' appears twice"),
        ("- {op: atan, checks: [out], crashes: maybe, reason: r}", "true or false"),
        ("- {op: atan, checks: [out], torch: [new], reason: r}", "like 2.13"),
        (INPLACE * 2, "known.yaml:1 already covers"),
    ],
)
def test_a_bad_file_gets_a_clear_error(conform, text, words):
    run = conform("--ops atan", known=text)
    assert run.status == 2
    assert words in run.output


def test_our_own_file_is_valid(conform):
    known = Path(__file__).with_name("known_failures.yaml").read_text()
    assert conform("--ops mul --checks forward", known=known).status == 0
