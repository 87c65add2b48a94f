import shlex
from dataclasses import dataclass
from xml.etree import ElementTree

import pytest

from opwright.conform.command import main


@dataclass
class Run:
    status: int
    output: str
    report: ElementTree.Element | None

    @property
    def statuses(self):
        return {
            f"{case.get('classname')} {case.get('name')}": case.find(".//property").get("value")
            for case in self.report.iter("testcase")
        }

    @property
    def repeat_commands(self):
        lines = (line.partition("repeat: opwright conform ")[2] for line in self.output.split("\n"))
        return list(filter(None, lines))

    def row(self, group):
        """A row of the summary, by column."""
        rows = [line.split() for line in self.output.splitlines()]
        header = next(row for row in rows if row[-2:] == ["random", "skipped"])
        return dict(zip(header, next(row[1:] for row in rows if row[:1] == [group]), strict=True))


@pytest.fixture
def conform(capsys, monkeypatch, tmp_path):
    """Runs the command here, which is safe since only its workers load the device."""
    for name in ("TEST_SHARD_INDEX", "TEST_TOTAL_SHARDS", "TEST_SHARD_STATUS_FILE"):
        monkeypatch.delenv(name, raising=False)

    def run(options, fault=None, known=None, device="--import torch_opw --device opw"):
        report = tmp_path / "report.xml"
        report.unlink(missing_ok=True)
        argv = ["--jobs=1", "--dtypes=float32", f"--junit={report}", *shlex.split(device)]
        if fault is not None:
            monkeypatch.setenv("FAULT", fault)
            argv += ["--import", "tests.conform.faults"]
        if known is not None:
            (tmp_path / "known.yaml").write_text(known)
            argv.append(f"--known-failures={tmp_path / 'known.yaml'}")
        try:
            status = main([*argv, *shlex.split(options)])
        except SystemExit as stop:
            status = stop.code
        root = ElementTree.parse(report).getroot() if status in (0, 1) else None
        return Run(status, "".join(capsys.readouterr()), root)

    return run
