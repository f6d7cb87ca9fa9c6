"""Columns and their SQL types, as the daemon describes them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

INTEGER_BITS = {"TINYINT": 8, "SMALLINT": 16, "INT": 32, "BIGINT": 64}
REALS = ("FLOAT", "DOUBLE")
NUMBERS = (*INTEGER_BITS, *REALS, "DECIMAL")
TEXTS = ("STRING", "VARCHAR", "CHAR")
TIMESTAMPS = ("TIMESTAMP", "TIMESTAMP_LTZ")


class Column(NamedTuple):
    """`type` is as in SQL, such as `DECIMAL(10, 2)`."""

    name: str
    type: str


@dataclass(frozen=True)
class Type:
    kind: str  # Such as "CHAR" or "ARRAY".
    length: int = 0  # The first number in its brackets.
    members: tuple["Type", ...] = ()  # Of an ARRAY, a MAP or a ROW.
    names: tuple[str, ...] = ()  # Of a ROW's members.


def parse_type(text: str) -> Type:
    return _parse(iter(re.findall(r"`(?:[^`]|``)*`|\w[\w ]*(?:\([\d, ]*\))?|[<>,]", text)))


def _parse(tokens: Iterator[str]) -> Type:
    kind, _, numbers = next(tokens).partition("(")
    if kind not in ("ARRAY", "MAP", "ROW"):
        return Type(kind, int(re.split(r"\D", numbers)[0] or 0))
    members, names = [], []
    while next(tokens) != ">":
        if kind == "ROW":
            names.append(next(tokens)[1:-1].replace("``", "`"))
        members.append(_parse(tokens))
    return Type(kind, 0, tuple(members), tuple(names))
