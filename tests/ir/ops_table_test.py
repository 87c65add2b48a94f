from pathlib import Path

from tools import ops_table


def test_the_table_of_ops_is_up_to_date():
    stored = Path("docs/ops.md").read_text(encoding="utf-8")
    assert stored == ops_table.page(Path()), "run `tools/bazel run //tools:ops_table`"
