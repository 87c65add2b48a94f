"""Mistakes in backend files: where they are, and what to do about them."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

# A search of PyTorch's operators takes milliseconds, and a file can be wrong on every line.
_MAX_SUGGESTIONS = 100
_MAX_QUOTED = 120


class Location(NamedTuple):
    file: str
    line: int = 1
    column: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class InputError(Exception):
    """One mistake. Raise it inside `Report.collecting()` to carry on with the next item."""

    def __init__(self, location: Location, message: str) -> None:
        super().__init__(f"{location}: error: {message}")
        self.location = location


class Report:
    """Everything that one run has to tell the user."""

    def __init__(self) -> None:
        self._errors: dict[str, Location] = {}
        self._suggestions = 0
        self.notes: list[str] = []

    @property
    def errors(self) -> list[str]:
        return sorted(self._errors, key=self._errors.__getitem__)

    def error(self, location: Location, message: str) -> None:
        self._errors[str(InputError(location, message))] = location

    @contextmanager
    def collecting(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._errors[str(error)] = error.location

    def suggest(self, word: str, known: Iterable[str], otherwise: str) -> str:
        """Returns advice: the nearest of `known` if one is near, else `otherwise`."""
        self._suggestions += 1
        if self._suggestions > _MAX_SUGGESTIONS:
            return otherwise
        nearest = difflib.get_close_matches(word[:_MAX_QUOTED], list(known), n=1)
        return f"did you mean {quote(nearest[0])}?" if nearest else otherwise


def quote(text: str) -> str:
    """Shows a user's text on one line, with invisible characters spelled out."""
    return repr(text if len(text) <= _MAX_QUOTED else text[:_MAX_QUOTED] + "...")
