"""The generator: backend YAML, then a checked and frozen model, then C++."""
