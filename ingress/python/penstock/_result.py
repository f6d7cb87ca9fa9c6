"""The reply to a script, as Python values."""

import json
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from itertools import islice
from typing import TYPE_CHECKING, Any

from ._errors import Error, SqlError, Unreachable, log, require
from ._http import FAILURES, Endpoint, error_details
from ._schema import INTEGER_BITS, REALS, TEXTS, TIMESTAMPS, Column, Type, parse_type

if TYPE_CHECKING:
    import pandas  # type: ignore[import-not-found, import-untyped, unused-ignore]

Row = dict[str, Any]
Reader = Callable[[Any], Any]

# A fraction stays text until its column is known, so that a DECIMAL keeps all its digits.
_parse_json = json.JSONDecoder(parse_float=str).decode
# They also take text, which is what a map's keys are.
_READERS: dict[str, Reader] = {
    **dict.fromkeys(INTEGER_BITS, int),
    **dict.fromkeys(REALS, float),
    "BOOLEAN": lambda value: value in (True, "true"),
    "DECIMAL": Decimal,
    "DATE": date.fromisoformat,
    "TIMESTAMP": datetime.fromisoformat,
    "TIMESTAMP_LTZ": lambda text: datetime.fromisoformat(text + "+00:00"),
}


@dataclass(frozen=True)
class Outcome:
    """Of a script that has ended: the rows of its results, its notices, and the jobs that it started."""

    rows: list[Row]
    notices: list[str]
    jobs: list[str]


class Result(Iterator[Row]):
    """The rows of a running script, each a dict, as they come. `Client.query` makes it.

    Closing or dropping it cancels the query, and the statements after it. One thread may read it, and any
    may close it. If the script has several results, `columns` is that of the last to have begun.
    """

    def __init__(
        self, endpoint: Endpoint, path: str, script: str, timeout: float, turn: "threading.Lock | None"
    ) -> None:
        self._held = ExitStack()
        self._closing = threading.Lock()
        self._closed = False
        self.columns: list[Column] = []
        self.notices: list[str] = []
        self.jobs: list[str] = []  # Known once the script has ended.
        self._url = endpoint.url
        self._script = script
        self._read_row: Reader = dict
        if turn:
            self._held.callback(turn.release)
        try:
            self._open(endpoint, path, timeout)
            while not self.columns and not self._closed:
                self._read_line()
        except BaseException:
            self.close()
            raise

    def __next__(self) -> Row:
        while not self._closed:
            if (row := self._read_line()) is not None:
                return row
        raise StopIteration

    def fetch(self, count: int | None = None) -> list[Row]:
        """Waits for the next `count` rows, or for all. It returns fewer if the result ends."""
        return list(islice(self, count))

    def to_pandas(self, count: int | None = None) -> "pandas.DataFrame":
        """As `fetch`, in a data frame."""
        pandas = require("pandas", "pandas", "to_pandas")
        columns, rows = self.columns, self.fetch(count)
        if columns != self.columns:
            raise Error("the script has results with different columns", "give each a query of its own")
        series = {
            name: _series(pandas, parse_type(sql).kind, [row[name] for row in rows]) for name, sql in columns
        }
        return pandas.DataFrame(series)

    def close(self) -> None:
        with self._closing:
            self._closed = True
            self._held.close()

    def __enter__(self) -> "Result":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        self.close()

    def _open(self, endpoint: Endpoint, path: str, timeout: float) -> None:
        connection = endpoint.connection(timeout)
        self._held.callback(connection.close)
        try:
            connection.connect()
            # Shutting down a copy wakes a thread that is reading, and leaves its TLS state alone.
            hook = self._held.enter_context(socket.socket(fileno=socket.dup(connection.sock.fileno())))
            self._response = self._held.enter_context(endpoint.post(connection, path, self._script.encode()))
            self._held.callback(_hang_up, hook)
            if self._response.status == 200:
                self._lines = _Lines(self._response.read1)
                return
            body = self._response.read()
        except FAILURES as error:
            raise endpoint.unreachable(error) from None
        if self._response.status == 400 and (details := error_details(body)):
            raise self._sql_error(details)
        raise endpoint.refusal(self._response.status, body)

    def _read_line(self) -> Row | None:
        try:
            line = _parse_json(self._lines.next().decode())
        # http.client raises the last of these if another thread closes the response.
        except (*FAILURES, EOFError, ValueError, AttributeError) as error:
            if self._closed:
                return None
            self.close()
            raise Unreachable(f"the reply from {self._url} broke off: {error}") from None
        if "row" in line:
            try:
                row: Row = self._read_row(line["row"])
            except ValueError as error:
                raise Error(f"Python cannot hold {line['row']}: {error}", "CAST it to STRING") from None
            return row
        if "schema" in line:
            self.columns = [Column(column["name"], column["type"]) for column in line["schema"]]
            names, types = zip(*self.columns, strict=True)
            self._read_row = _reader(Type("ROW", members=tuple(map(parse_type, types)), names=names))
        elif "notice" in line:
            self.notices.append(line["notice"])
            log.warning("notice: %s", line["notice"])
        elif "end" in line:
            self.jobs = line["end"]["jobs"]
            self.close()
        elif "error" in line:
            self.close()
            raise self._sql_error(line["error"])
        return None

    def _sql_error(self, details: dict[str, Any]) -> SqlError:
        error = SqlError(details["message"], details["hint"])
        error.line, error.column, error.length = details["line"], details["column"], details["length"]
        error.script = self._script
        return error


class _Lines:
    """Splits a response many lines at a time, where its own readline is slow."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read
        self._whole: list[bytes] = []  # The next is last.
        self._rest = bytearray()

    def next(self) -> bytes:
        while not self._whole:
            if not (piece := self._read(1 << 18)):
                raise EOFError("the connection was closed")
            self._rest += piece
            if b"\n" in piece:
                rest, *self._whole = reversed(bytes(self._rest).split(b"\n"))
                self._rest = bytearray(rest)
        return self._whole.pop()


def _hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _reader(type_: Type) -> Reader:
    """What turns parsed JSON, other than null, into a value of the type."""
    members = [_reader(member) for member in type_.members]
    if type_.kind == "ARRAY":
        return lambda values: [None if value is None else members[0](value) for value in values]
    if type_.kind == "MAP":
        key_type = type_.members[0]
        read_key = str if key_type.members else members[0]  # A list or a dict cannot be a key.
        null_key = None if key_type.kind in TEXTS else "null"
        return lambda entries: {
            None if key == null_key else read_key(key): None if value is None else members[1](value)
            for key, value in entries.items()
        }
    if type_.kind == "ROW":
        fields = list(zip(type_.names, members, strict=True))
        return lambda row: {name: None if row[name] is None else read(row[name]) for name, read in fields}
    return _READERS.get(type_.kind, str)


def _series(pandas: Any, kind: str, values: list[Any]) -> Any:
    if kind in TIMESTAMPS:
        naive = [value and value.replace(tzinfo=None) for value in values]
        times = pandas.Series(require("numpy", "numpy", "to_pandas").array(naive, "datetime64[ms]"))
        return times.dt.tz_localize("UTC") if kind == "TIMESTAMP_LTZ" else times
    if kind in INTEGER_BITS:
        return pandas.Series(values, dtype="Int64" if None in values else "int64")
    if kind == "BOOLEAN":
        return pandas.Series(values, dtype="boolean" if None in values else "bool")
    return pandas.Series(values, dtype="float64" if kind in REALS else None if values else object)
