"""Writes C++ from the checked model."""
