"""The generator alone, as Bazel runs it."""

import sys

from opwright.codegen.command import gen

if __name__ == "__main__":
    sys.exit(gen(sys.argv[1:]))
