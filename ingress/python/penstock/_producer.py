"""Sends rows to a table."""

import atexit
import json
import os
import secrets
import time
from collections.abc import Iterable, Sized
from datetime import datetime
from typing import Any, Protocol

from . import _wire as wire
from ._batches import Batcher
from ._errors import BadValue, Error, RowsNotAccepted, log
from ._http import Endpoint, Path
from ._links import HttpLink, Link, ZmqLink
from ._receipt import Receipt
from ._schema import Column
from ._session import Session
from ._values import epoch_milliseconds, plain
from ._wire import Message

_WARNING_SECONDS = 5
_INTERRUPTED_SECONDS = 2


class Serializable(Protocol):
    def SerializeToString(self) -> bytes: ...


# Dicts, tuples, bytes, arrays and data frames are all iterable.
Rows = Iterable[Any] | Serializable


class Producer:
    """Sends rows to one table. It keeps them until they are acknowledged, and resends what was lost, so the
    table gets each once and in order. Use it from one thread at a time, in a `with` block.

    `url` is the daemon's http:// or https:// endpoint, which takes `token` and `ca_file` as `Client` does, or
    its --zmq endpoint, tcp://, which takes the CURVE keys `server_key` and `secret_key`. The daemon keeps a
    watermark for each `name`; by default the producer has one of its own. With `resume` it takes over from
    the last producer of its name: see `resumed_at`. With `check`, rejected and unread rows are raised.

    After `timeout` seconds of silence, or a refusal, it is of no more use, and `receipt` tells what surely
    arrived. A daemon that applies back-pressure is not silent.
    """

    def __init__(
        self,
        url: str,
        table: str,
        *,
        name: str | None = None,
        resume: bool = False,
        check: bool = True,
        token: str | None = None,
        ca_file: Path | None = None,
        server_key: str | None = None,
        secret_key: str | None = None,
        timeout: float = 30,
    ) -> None:
        if resume and not name:
            raise ValueError("only a producer with a name can resume")
        self.table = table
        self.name = f"python-{secrets.token_hex(8)}" if name is None else name
        if len(table.encode()) > wire.MAX_TABLE_BYTES or len(self.name.encode()) > wire.MAX_NAME_BYTES:
            raise ValueError(
                f"a table's name has up to {wire.MAX_TABLE_BYTES} bytes; a producer's, {wire.MAX_NAME_BYTES}"
            )
        link: Link
        if url.startswith("tcp://"):
            if token or ca_file:
                raise ValueError("token and ca_file are for HTTP; tcp:// takes server_key and secret_key")
            link = ZmqLink(url, server_key, secret_key)
        elif not url.startswith(("http://", "https://")):
            raise ValueError(f"expected a URL that starts with http://, https:// or tcp://, not {url!r}")
        else:
            if server_key or secret_key:
                raise ValueError("server_key and secret_key are for tcp://; HTTP takes token and ca_file")
            link = HttpLink(Endpoint(url, token, ca_file), timeout)
        self._session = Session(link, table.encode(), self.name.encode(), resume, timeout)
        try:
            welcome = self._session.open()
            description = json.loads(welcome.text)
            self._batcher = Batcher(description, link.message_bytes, welcome.largest_payload)
        except BaseException:
            self._session.stop()
            raise
        self.columns = [Column(column["name"], column["type"]) for column in description["columns"]]
        self.resumed_at = welcome.bookmark if resume and welcome.bookmark else None
        self._check = check
        self._raised = self._warned = self.receipt
        self._warn_at = time.monotonic() + _WARNING_SECONDS
        self._is_active = self.resumed_at is not None
        self._is_closed = False
        atexit.register(self._close_at_exit)

    @property
    def receipt(self) -> Receipt:
        """What is acknowledged so far, including what a producer that this one resumed had sent."""
        return self._session.receipt

    def send(self, rows: Rows, *, bookmark: bytes | str | None = None) -> None:
        """Takes a row (a dict, a tuple or a protobuf message), a list or an iterator of rows, a NumPy array,
        a pandas or Polars data frame, or bytes or text that are in the table's format already.

        It waits while the daemon is behind. Once it returns, the caller may change `rows`. If it raises
        `BadValue`, none of them was sent, except from an iterator the rows before the bad one.

        A `bookmark` says where the input stands after these rows. The daemon takes it and them, or neither.
        One that is text is kept in UTF-8, and `resumed_at` gives those bytes.
        """
        if isinstance(bookmark, str):
            bookmark = bookmark.encode()
        if bookmark is not None and not isinstance(bookmark, bytes | bytearray | memoryview):
            raise TypeError(f"a bookmark is bytes or text, not {type(bookmark).__name__}; try str(bookmark)")
        if bookmark is not None and not 0 < len(bookmark) <= wire.MAX_BOOKMARK_BYTES:
            raise ValueError(f"a bookmark has from 1 to {wire.MAX_BOOKMARK_BYTES} bytes")
        messages = self._batcher.messages(rows)
        if bookmark is not None:
            messages = [self._batcher.join(list(messages), bytes(bookmark))]
        elif isinstance(rows, Sized):
            messages = list(messages)
        is_borrowed = False
        for message in messages:
            is_borrowed |= isinstance(message.payload, memoryview)
            self._put(message)
        if is_borrowed:
            self._session.drain()

    def watermark(self, time: datetime | int) -> None:
        """Says that no row before this time, or these milliseconds since 1970, is still to come from here."""
        try:
            self._put(Message(flags=wire.HAS_WATERMARK, watermark=epoch_milliseconds(plain(time))))
        except ValueError as error:
            raise BadValue(f"bad watermark: {error}") from None

    def goodbye(self) -> None:
        """Stops holding back the table's watermark, until more is sent."""
        self._put(Message(flags=wire.GOODBYE))

    def flush(self) -> Receipt:
        """A goodbye that closes the open windows, once no other producer is active. Then it does `wait`."""
        self._put(Message(flags=wire.GOODBYE | wire.FLUSH))
        return self.wait()

    def wait(self) -> Receipt:
        """Waits until all is acknowledged. Raises `RowsNotAccepted`, once, for any that were not."""
        self._session.drain()
        before, receipt = self._raised, self.receipt
        self._raised = self._warned = receipt
        if self._check and (error := self._losses(before, receipt)):
            raise error
        return receipt

    def close(self) -> Receipt:
        """Says goodbye and does `wait`. It may be called again."""
        return self._close(None)

    def __enter__(self) -> "Producer":
        return self

    def __exit__(self, kind: object, exception: BaseException | None, traceback: object) -> None:
        try:
            self._close(_INTERRUPTED_SECONDS if isinstance(exception, KeyboardInterrupt) else None)
        except Error as error:
            if exception is None:
                raise
            if error is not exception:  # Which must not be hidden.
                log.error("while closing the producer of %s: %s", self.table, error)

    def _close(self, timeout: float | None) -> Receipt:
        if self._is_closed:
            return self.receipt
        self._is_closed = True
        atexit.unregister(self._close_at_exit)
        try:
            if self._is_active:
                self._session.put(Message(flags=wire.GOODBYE))
            self._session.drain(timeout)
            return self.wait()
        finally:
            self._session.stop()

    def _close_at_exit(self) -> None:
        if os.getpid() == self._session.process:
            self.close()

    def _put(self, message: Message) -> None:
        self._is_active = not message.flags & wire.GOODBYE
        self._session.put(message)
        # A service may never come to `wait`.
        if self._check and time.monotonic() >= self._warn_at:
            before, self._warned = self._warned, self.receipt
            self._warn_at = time.monotonic() + _WARNING_SECONDS
            if error := self._losses(before, self._warned):
                log.warning("%s", error)

    def _losses(self, before: Receipt, receipt: Receipt) -> RowsNotAccepted | None:
        rejected, unread = receipt.rejected - before.rejected, receipt.unread - before.unread
        if not rejected and not unread:
            return None
        known = set(before.rejections)
        reasons = [f"\n  {rejection}" for rejection in receipt.rejections if rejection not in known][:5]
        error = RowsNotAccepted(
            f'table "{self.table}" did not accept every row: {receipt}{"".join(reasons)}',
            "no job was reading the table: start one first, or set its 'retention'" if unread else None,
        )
        error.receipt = receipt
        return error
