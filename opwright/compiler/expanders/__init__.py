"""The expanders that ship. Importing a module registers its own."""

from opwright.compiler.expanders import (
    activations,
    copies,
    dropout,
    foreach,
    losses,
    native,
    norms,
    pooling,
)

__all__ = ["activations", "copies", "dropout", "foreach", "losses", "native", "norms", "pooling"]
