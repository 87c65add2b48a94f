"""Downloads and unpacks locked packages. Runs on the machine's Python, before Bazel exists."""
