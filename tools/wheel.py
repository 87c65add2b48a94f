"""Writes a backend's wheel, and the `opwright` wheel that it needs."""

import argparse
import json
import os
import runpy
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hatchling.builders.plugin.interface import IncludedFile
from hatchling.builders.wheel import WheelBuilder

import opwright


class NativeWheelBuilder(WheelBuilder):
    def get_default_build_data(self) -> dict[str, Any]:
        return super().get_default_build_data() | {"infer_tag": True, "pure_python": False}

    def recurse_selected_project_files(self) -> Iterable[IncludedFile]:
        """Bazel has chosen the files. The workspace is only where a readme or licence lies."""
        return ()


def pyproject(contents: dict[str, Any]) -> dict[str, Any]:
    """`contents` is what tools/rules/wheel.bzl has listed."""
    files, project = contents["files"], contents["project"]
    built_for = runpy.run_path(files[f"_torch_{contents['device']}_built_for.py"])
    torch_version = built_for["__version__"].partition("+")[0]

    version = project.get("version", opwright.__version__.partition("+")[0])
    project["version"] = f"{version}{'.' if '+' in version else '+'}torch{torch_version}"
    project["dependencies"] = [
        f"opwright{contents['opwright_extras']}=={opwright.__version__}",
        f"torch=={torch_version}",
        *project.get("dependencies", []),
    ]
    project["entry-points"] = project.get("entry-points", {}) | contents["entry_points"]
    included = {os.path.abspath(source): place for place, source in files.items()}
    return {"project": project, "tool": {"hatch": {"build": {"force-include": included}}}}


def main() -> None:
    parser = argparse.ArgumentParser(prog="wheel", description=__doc__)
    parser.add_argument("folder", help="where the wheels go")
    folder = os.path.join(os.environ["BUILD_WORKING_DIRECTORY"], parser.parse_args().folder)
    contents = json.loads(Path(os.environ["WHEEL_CONTENTS"]).read_bytes())
    # Runfiles are links into Opwright's source, and hold only a little of it.
    source = Path(opwright.__file__).resolve().parents[1]
    workspace = os.environ["BUILD_WORKSPACE_DIRECTORY"]
    for builder in (
        WheelBuilder(str(source)),
        NativeWheelBuilder(workspace, config=pyproject(contents)),
    ):
        print(*builder.build(directory=folder, versions=["standard"]))


if __name__ == "__main__":
    main()
