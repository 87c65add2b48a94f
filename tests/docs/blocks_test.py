"""Each block of code in the manual runs here, or quotes a file that other tests build and run.

tests/install follows first-backend.md, and .ci/run looks up the labels in shell commands.
"""

import re
import shlex
from pathlib import Path

import pytest

from opwright.cli.main import SUBCOMMANDS, main
from opwright.conform import known_failures, options
from tests.device import support

PAGES = [Path("README.md"), *sorted(Path("docs").glob("*.md"))]
QUOTED = (
    "examples/*/*",
    "ops/nn/*.py",
    "ops/math/select/op_host/*",
    "tests/*/BUILD.bazel",
    "tests/*/*.cpp",
)


def blocks(*languages):
    return [
        pytest.param(found[2], id=f"{page.stem}-{found[1]}-{number}")
        for page in PAGES
        if page.name != "first-backend.md"
        for number, found in enumerate(
            re.finditer(r"^```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
        )
        if found[1] in languages
    ]


def lines(text):
    return [" ".join(line.split("  # ")[0].split()) for line in text.splitlines() if line.strip()]


@pytest.fixture(scope="module")
def is_quotation(tmp_path_factory):
    generated = tmp_path_factory.mktemp("generated")
    (generated / "ops.yaml").write_text("supported: [group: mm]")
    assert main(["gen", f"{generated}/ops.yaml", f"--out={generated}"]) == 0
    files = [path for pattern in QUOTED for path in Path().glob(pattern) if path.is_file()]
    files += [Path("opwright/new/template/WORKSPACE"), *generated.rglob("*.cpp")]
    sources = [lines(path.read_text()) for path in files]
    # In order, though not always next to each other.
    return lambda text: any(
        all(line in rest for line in lines(text)) for rest in map(iter, sources)
    )


@pytest.mark.parametrize("text", blocks("cpp", "starlark"))
def test_what_needs_building_is_quoted(text, is_quotation):
    assert is_quotation(text)


@pytest.mark.parametrize("text", blocks("python"))
def test_python(text, is_quotation):
    if text.startswith("import "):
        assert support.run_python(text)
    else:
        assert is_quotation(text)


@pytest.mark.parametrize("text", blocks("yaml"))
def test_yaml(text, tmp_path):
    file = tmp_path / "block.yaml"
    if text.startswith("- op:"):
        file.write_text(text)
        assert known_failures.load(file)
    else:
        file.write_text(f"supported:\n{text}" if text.lstrip().startswith("- ") else text)
        assert main(["check", str(file)]) == 0


def test_the_commands_exist():
    shell = "".join(block.values[0] for block in blocks("sh"))
    commands = [
        shlex.split(line, comments=True) for line in re.findall("^opwright (.*)", shell, re.M)
    ]
    assert {name for name, *_ in commands} == set(SUBCOMMANDS)
    for name, *arguments in commands:
        if name == "conform":
            assert options.parse(arguments).ops


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_links(page):
    for file, anchor in re.findall(r"\]\(((?!\.\./)[\w/.-]*)#?([\w-]*)\)", page.read_text()):
        headings = re.findall("^#+ (.*)", (page.parent / file if file else page).read_text(), re.M)
        anchors = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
        assert anchor in ["", *anchors], (file, anchor)
