"""Turns whatever is sent into messages."""

import sys
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import replace
from itertools import accumulate, islice
from typing import Any

from ._errors import BadValue, require
from ._formats import Format, Packed, format_of
from ._wire import Message

_SLICE_ROWS = 4096  # Converted together: enough to spread the cost of a column, and few enough for the cache.


class Batcher:
    def __init__(self, description: dict[str, Any], message_bytes: int, largest_bytes: int) -> None:
        self._format: Format = format_of(description)
        self._message_bytes = message_bytes
        self._largest_bytes = largest_bytes

    def messages(self, rows: Any) -> Iterable[Message]:
        """A payload that is a memoryview may be the caller's memory."""
        if (
            isinstance(rows, Mapping | tuple)
            or _is(rows, "numpy", "void")
            or hasattr(rows, "SerializeToString")
        ):
            return self._cut(self._format.encode_rows([rows], 0))
        if isinstance(rows, str | bytes | bytearray | memoryview):
            return [self._encoded(rows)]
        if (
            _is(rows, "numpy", "ndarray")
            or _is(rows, "pandas", "DataFrame")
            or _is(rows, "polars", "DataFrame")
        ):
            return self._of_columns(rows)
        if hasattr(rows, "read"):
            raise BadValue(
                "cannot send a file object", "send what its read() returns, or use `penstock send`"
            )
        if not isinstance(rows, Iterable):
            raise BadValue(f"cannot send a {type(rows).__name__}", "a row is a dict or a tuple")
        return self._of_rows(rows)

    def join(self, messages: list[Message], bookmark: bytes) -> Message:
        if len(messages) > 1 and not self._format.marks_row_ends:
            raise BadValue("in this table's format, only one row can go with a bookmark")
        payload = b"".join(message.payload for message in messages)
        self._check_size(len(payload), "rows with a bookmark", "send fewer at a time")
        is_encoded = any(message.rows is None for message in messages)
        rows = None if is_encoded else sum(message.rows or 0 for message in messages)
        return Message(payload, rows, sum(message.lines for message in messages), bookmark=bookmark)

    def _encoded(self, rows: str | bytes | bytearray | memoryview) -> Message:
        payload = rows.encode(self._format.charset) if isinstance(rows, str) else bytes(rows)
        self._check_size(len(payload), "encoded rows", "send fewer at a time, or use `penstock send`")
        return Message(payload, None, self._format.count_lines(payload) or 0)

    def _of_rows(self, rows: Iterable[Any]) -> Iterator[Message]:
        # An iterator may pause for long, so none of its rows waits for the next.
        size = _SLICE_ROWS if isinstance(rows, Sized) else 1
        rest, first = iter(rows), 0
        while some := list(islice(rest, size)):
            yield from self._cut(self._format.encode_rows(some, first))
            first += len(some)

    def _of_columns(self, table: Any) -> Iterator[Message]:
        require("numpy", "numpy", "sending a data frame")
        from . import _arrays

        if isinstance(self._format, Packed):
            records = _arrays.pack(table, self._format)
            step = max(self._message_bytes // records.itemsize, 1)
            for first in range(0, len(records), step):
                some = records[first : first + step]
                view = some.view("u1").data
                # To copy a little is quicker than to wait until it can be given back.
                yield Message(bytes(view) if len(records) <= step else view, len(some), len(some))
            return
        columns = _arrays.columns_of(table, self._format.names)
        for first in range(0, len(table), _SLICE_ROWS):
            some_of_each = (column[first : first + _SLICE_ROWS] for column in columns)
            cells = list(map(_arrays.to_list, some_of_each, self._format.types))
            yield from self._cut(self._format.encode_cells(cells, first))

    def _cut(self, rows: list[bytes]) -> Iterator[Message]:
        if not self._format.marks_row_ends:
            yield from (replace(self._encoded(row), lines=1) for row in rows)
            return
        offsets, start = list(accumulate(map(len, rows), initial=0)), 0
        while start < len(rows):
            end = max(bisect_right(offsets, offsets[start] + self._message_bytes) - 1, start + 1)
            payload = b"".join(rows[start:end])
            self._check_size(len(payload), "a row", None)
            yield Message(payload, end - start, self._format.count_lines(payload) or end - start)
            start = end

    def _check_size(self, size: int, what: str, hint: str | None) -> None:
        if size > self._largest_bytes:
            raise BadValue(f"{what} may take up to {self._largest_bytes} bytes, not {size}", hint)


def _is(value: object, module: str, name: str) -> bool:
    """It imports nothing, since whoever made such a value has."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))
