"""The JSON Schema and the loader agree on a file's shape."""

import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from opwright.cli.main import main


@pytest.fixture
def complaints(capsys):
    assert main(["schema"]) == 0
    schema = json.loads(capsys.readouterr().out)
    jsonschema.Draft7Validator.check_schema(schema)
    validator = jsonschema.Draft7Validator(schema)
    return lambda text: [error.message for error in validator.iter_errors(yaml.safe_load(text))]


@pytest.mark.parametrize("path", ["ops/backend.yaml", "tests/codegen/features.yaml"])
def test_our_files_fit(complaints, path):
    assert complaints(Path(path).read_text()) == []


def test_peer_files_fit(complaints, peer_specs):
    assert [complaints(path.read_text()) for path in peer_specs] == [[], []]


@pytest.mark.parametrize(
    ("text", "is_good"),
    [
        ("", True),
        ("supported:", True),
        ("supported: [flip, ~]", True),
        ("cpp_namespace: a::b", True),
        ("supported: [{func: flip, device_check: NoCheck, sparse: yes}]", True),
        ("supported: [{func: flip, op_api: [v2.1, newest], dvm: 3}]", True),
        ("supported: [{group: avg_pool2d, precomputed: true}]", True),
        ("[flip]", False),
        ("suported: [flip]", False),
        ("supported: flip", False),
        ("supported: [[flip]]", False),
        ("cpp_namespace: a.b", False),
        ("use_out_as_primary: 'false'", False),
        ("supported: [{op_host: Mul}]", False),
        ("supported: [{func: flip, group: flip}]", False),
        ("supported: [{group: mul, ophost: Mul}]", False),
        ("supported: [{group: mul, op_host: 2x}]", False),
        ("supported: [{func: flip, device_check: false}]", False),
        ("supported: [{func: flip, dispatch: [a]}]", False),
    ],
)
def test_both_give_one_verdict(complaints, gen, text, is_good):
    assert (not complaints(text), gen(text).status == 0) == (is_good, is_good)
