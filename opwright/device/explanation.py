"""What `explain` returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from opwright.compiler.report import Report


@dataclass(frozen=True)
class Step:
    """One kernel launch, or one op that ran on the CPU."""

    op: str
    is_fallback: bool
    template: str
    tiling_key: int
    block_count: int
    workspace_bytes: int
    tiling_data: dict[str, Any]
    declined: dict[str, str]
    """The templates that were asked first, each with its reason."""
    pcie_through: bool
    staged_operands: int

    def __str__(self) -> str:
        if self.is_fallback:
            return f"{self.op}: fell back to the CPU"
        lines = [
            f"{self.op}: template {self.template}, key {self.tiling_key}, "
            f"{self.block_count} block(s), {self.workspace_bytes} bytes of workspace",
            ", ".join(f"{name}={value}" for name, value in self.tiling_data.items()),
            *(f"{template} declined: {reason}" for template, reason in self.declined.items()),
        ]
        if self.pcie_through:
            lines.append("reaches host memory in place (PcieThrough)")
        if self.staged_operands:
            lines.append(f"{self.staged_operands} mapped operand(s) staged by copy")
        return "\n  ".join(filter(None, lines))


@dataclass(frozen=True, repr=False)
class Explanation:
    result: Any
    steps: tuple[Step, ...]
    graphs: "tuple[Report, ...]" = ()
    """The compiled graphs that ran."""

    def write_dot(self, path: str | Path) -> None:
        """Writes the compiled graphs for Graphviz."""
        from opwright.compiler.printing import to_dot

        Path(path).write_text(to_dot([report.graph for report in self.graphs]), encoding="utf-8")

    def __repr__(self) -> str:
        return "\n".join(map(str, (*self.graphs, *self.steps))) or "no kernel ran"
