"""Damaged backend files give located errors or C++, and never a traceback."""

import copy
import os
import random
import re
from pathlib import Path

import pytest
import torch
import yaml

from opwright.codegen.diagnostics import Report
from opwright.codegen.emit.files import generate
from opwright.codegen.entries import KEYS, Section
from opwright.codegen.loader import load_backend

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "150"))
TEXT = Path(__file__).with_name("features.yaml").read_text()
TREE = yaml.safe_load(TEXT)
SCHEMAS = re.findall(r"\w[\w.]*\(.*-> [^\"\n]*", TEXT)

NAMES = ["mul", "mul.out", "mul_.Tensor", "tril.out", "where", "flip", "shift", "twice.out", "cat"]
NAMES += ["_foreach_add_.List", "full.out", "native_batch_norm.out", "__iand__.Tensor", "zero"]
VALUES = [True, True, False, None, 3, "", "x", "a::b", "NoCheck", "v2.1", "all_version", "\0\n"]
VALUES += [[], {}, ["v2.1", "newest"], ["dim -> int dim"], [[1]], *NAMES, *SCHEMAS]
VALUES += [{key: "k"} for key in ("Toy", "Meta", "Autograd", "CompositeImplicitAutograd")]
ENTRY_KEYS = [*KEYS, "func", "group", "op_api", "dvm", "<<"]
TOKENS = [*"()[]{},*?!=.:'\"\\ _-#&|>\t\n", "->", "Tensor", "(a!)", "int", "self", "out", "é"]
TOKENS += ["SymInt", "bool", "[]", "[2]", "None", "__", "_functional", ", Tensor(c!) c", "=1"]


def damage_text(text, rng):
    for _ in range(rng.randint(1, 3)):
        start = rng.choice([match.start() for match in re.finditer(r"\b|$", text)])
        text = text[:start] + rng.choice(["", *TOKENS]) + text[start + rng.choice([0, 0, 1, 6]) :]
    return text


def damaged_bytes(rng):
    data = bytearray(damage_text(TEXT, rng).encode(rng.choice(["utf-8", "utf-8", "utf-16"])))
    if rng.random() < 0.3:
        data[rng.randrange(len(data))] = rng.randrange(256)
    return bytes(data[: rng.randrange(len(data))] if rng.random() < 0.2 else data)


def damaged_tree(rng):
    tree = copy.deepcopy(TREE)
    for _ in range(rng.randint(1, 3)):
        entries = tree.setdefault(rng.choice(list(Section)).value, [])
        entries.append({rng.choice(["func", "group"]): rng.choice(NAMES)})
        entry = entries.pop(rng.randrange(len(entries)))
        entry = entry if isinstance(entry, dict) else {"func": entry}
        entry[rng.choice(ENTRY_KEYS)] = copy.deepcopy(rng.choice([True, rng.choice(VALUES)]))
        if rng.random() < 0.5:
            entries[-1:] = [entry]
        else:
            tree.setdefault(rng.choice(list(Section)).value, []).append(entry)
    return yaml.dump(tree, Dumper=yaml.CSafeDumper).encode()


def damaged_schema(rng):
    extra = rng.choice([{}, {"infershape": "f"}, {"op_host": "F"}])
    entry = {"func": damage_text(rng.choice(SCHEMAS), rng), **extra}
    return yaml.dump({"custom": [entry]}, Dumper=yaml.CSafeDumper).encode()


@pytest.mark.parametrize("damage", [damaged_bytes, damaged_tree, damaged_schema])
def test_no_traceback(damage, tmp_path):
    path = tmp_path / "backend.yaml"
    accepted = 0
    for seed in range(ROUNDS):
        path.write_bytes(damage(random.Random(seed)))
        print("seed", seed)
        report = Report()
        backend = load_backend([str(path)], report)
        assert (backend is None) == bool(report.errors)
        for error in report.errors:
            assert re.fullmatch(rf"{re.escape(str(path))}:\d+:\d+: error: .+", error)
        if backend is not None:
            accepted += 1
            assert all(text.isascii() for text in generate(backend, 2, report).values())
            # A schema that PyTorch can't parse would abort the process that loads the backend.
            for op in {wrapper.op for wrapper in backend.wrappers if wrapper.op.is_custom}:
                torch._C.parse_schema(str(op.schema))
    assert 0 < accepted < ROUNDS, "the damage reaches both outcomes"
