"""How the package reports trouble."""

import importlib
import logging
from typing import Any

from ._receipt import Receipt

log = logging.getLogger("penstock")


class Error(Exception):
    """The base of the package's exceptions. `hint` says what to do, if that is known."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return self._describe() + (f"\nhint: {self.hint}" if self.hint else "")

    def _describe(self) -> str:
        return self.message


class SqlError(Error):
    """A script was refused, or failed. `line` and `column` count from 1, and are None if it has no place."""

    line: int | None = None
    column: int | None = None
    length: int | None = None
    script: str = ""

    def _describe(self) -> str:
        if not self.line or not self.column:
            return self.message
        place = f"  line {self.line}, column {self.column}:  "
        text = "".join(self.script.split("\n")[self.line - 1 : self.line]).rstrip().replace("\t", " ")
        start = max(self.column - 60, len(text) - len(text.lstrip()))
        marks = " " * (len(place) + self.column - 1 - start) + "^" * min(self.length or 1, 40)
        return f"{self.message}\n{place}{text[start : self.column + 40]}\n{marks}"


class Unreachable(Error, ConnectionError):
    """The daemon does not answer, or has stopped answering."""


class BadValue(Error, ValueError):
    """Rows cannot be written in the table's format."""


class RowsNotAccepted(Error):
    """The daemon acknowledged rows as rejected or unread."""

    receipt: Receipt = Receipt()


def require(module: str, package: str, purpose: str) -> Any:
    """Imports an optional dependency."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"{purpose} needs {package}: pip install {package}", name=module) from error
