import re
from pathlib import Path

from tests.device import support


def test_the_example_runs():
    (example,) = re.findall(
        r"```python\n(.*?)```", Path("README.md").read_text(encoding="utf-8"), re.DOTALL
    )
    printed = support.run_python(example)
    assert "Select: template simt" in printed
    assert "aten::cumsum" in printed
