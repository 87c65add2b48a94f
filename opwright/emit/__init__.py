"""Lowers primitives to LLVM. A target wraps the result in its own loops."""
