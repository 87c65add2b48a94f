"""Runs the command as `python -m opwright.cli`."""

import sys

from opwright.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
