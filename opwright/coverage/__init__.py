"""Ranks the ops that fell back to the CPU while a script ran."""
