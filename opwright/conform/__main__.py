"""Runs `opwright conform` as a program of its own, such as a Bazel test."""

import sys

from opwright.conform.command import main

if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
