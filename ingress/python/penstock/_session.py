"""A producer's side of the acknowledged protocol."""

import os
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace

from . import _wire as wire
from ._errors import Error, log
from ._links import Link
from ._receipt import Receipt, Rejection
from ._wire import Message, Reply

_PING_SECONDS = 0.5
_CONNECT_SECONDS = 5
_LEAST_PINGS = 3  # The clock alone is no proof of silence, since this process may have been frozen.
_KEPT_REJECTIONS = 100
_BLANK = Rejection(None, None, "a row of nothing but NULLs and blanks is skipped", "")


class Session:
    """Gets messages to a table once and in order, on a thread of its own, whatever the caller does meanwhile.

    It owns the link. After a failure, each call that has to queue or wait raises it.
    """

    def __init__(self, link: Link, table: bytes, producer: bytes, resume: bool, timeout: float) -> None:
        self.receipt = Receipt()
        self.process = os.getpid()
        self._link = link
        self._timeout = timeout

        # Shared between the threads.
        self._changed = threading.Condition()
        self._welcome: Reply | None = None
        self._queue: deque[Message] = deque()
        self._queued_cost = 0
        self._last_sent = self._acknowledged = 0
        self._failure: Exception | None = None
        self._stopping = False

        # The session thread's alone.
        self._identity = wire.Identity(table, producer, secrets.randbits(64) or 1)
        self._hello = Message(flags=wire.RESUME if resume else 0)
        self._kept: deque[Message] = deque()
        self._kept_cost = self._credit = self._lines = self._blank_rows = self._pings = 0
        self._heard_at = time.monotonic()
        self._ping_at = 0.0
        self._answered = False
        self._unavailable = self._stalled = ""

        self._thread = threading.Thread(target=self._run, name="penstock-producer", daemon=True)
        self._thread.start()

    def open(self) -> Reply:
        """Waits for the WELCOME, and for what a producer that this one resumes had under way."""
        self.drain()
        assert self._welcome
        return self._welcome

    def put(self, message: Message) -> None:
        """Waits while the daemon is behind, but not for the acknowledgement."""
        self._check_process()
        with self._changed:
            # A goodbye never waits, so that it cannot hold up a program that is interrupted.
            if self._failure or (message.flags != wire.GOODBYE and not self._has_room()):
                self._await(self._has_room)
            was_empty = not self._queue
            if was_empty or not self._join(self._queue[-1], message):
                self._queue.append(message)
                self._queued_cost += message.cost
        if was_empty:
            self._link.wake()

    def drain(self, timeout: float | None = None) -> None:
        """Waits until every message is acknowledged."""
        self._check_process()
        with self._changed:
            self._await(self._is_idle, timeout)

    def stop(self) -> None:
        """Gives up on what is not acknowledged."""
        self._stopping = True
        self._link.wake()
        self._thread.join(_PING_SECONDS)  # For the CLOSE, which the daemon can do without.

    def _await(self, condition: Callable[[], bool], timeout: float | None = None) -> None:
        self._changed.wait_for(lambda: condition() or self._failure, timeout)
        if not condition():
            raise self._failure or Error("the daemon has not acknowledged all the rows")

    def _check_process(self) -> None:
        if os.getpid() != self.process:
            raise Error("a producer cannot be used after a fork", "open one in each process")

    def _has_room(self) -> bool:
        return not self._failure and self._queued_cost < 2 * self._link.message_bytes

    def _is_idle(self) -> bool:
        return self._welcome is not None and not self._queue and self._acknowledged == self._last_sent

    def _join(self, last: Message, message: Message) -> bool:
        """Rows that wait share a message, so sending them one at a time costs the daemon little."""
        if last.flags or last.rows is None or message.rows is None:
            return False
        if len(last.payload) + len(message.payload) > self._link.message_bytes:
            return False
        if message.payload:
            if not isinstance(last.payload, bytearray):
                last.payload = bytearray(last.payload)
            last.payload += message.payload
        last.rows += message.rows
        last.lines += message.lines
        last.flags, last.watermark = message.flags, message.watermark
        last.bookmark = message.bookmark or last.bookmark
        self._queued_cost += len(message.payload)
        return True

    def _run(self) -> None:
        failure: Exception = Error("the producer is closed")
        try:
            while not self._stopping:
                self._step()
            self._transmit(wire.CLOSE, Message(sequence=self._last_sent))
        except Exception as error:
            failure = error
        finally:
            with self._changed:
                self._failure = failure
                self._changed.notify_all()
            self._link.close()

    def _step(self) -> None:
        with self._changed:
            is_idle = self._is_idle()
            message = self._take() if self._queue and self._kept_cost < self._credit else None
        if message:
            self._transmit(wire.ROWS, message)
        timeout = 0 if message else None if is_idle else max(self._ping_at - time.monotonic(), 0)
        for data in self._link.receive(timeout):
            if reply := wire.parse_reply(data):
                self._handle(reply)
        if is_idle:
            self._note_life()
        elif time.monotonic() >= self._ping_at:
            self._ping()

    def _take(self) -> Message:
        message = self._queue.popleft()
        self._queued_cost -= message.cost
        self._last_sent += 1
        message.sequence, message.lines_before = self._last_sent, self._lines
        self._lines += message.lines
        self._kept.append(message)
        self._kept_cost += message.cost
        self._changed.notify_all()
        return message

    def _transmit(self, kind: int, message: Message) -> None:
        header = self._identity.header(kind, self._acknowledged, message)
        self._link.send(kind, header, memoryview(message.payload))

    def _ping(self) -> None:
        patience = self._timeout if self._answered else min(self._timeout, _CONNECT_SECONDS)
        if self._pings >= _LEAST_PINGS and time.monotonic() - self._heard_at >= patience:
            raise Error(self._unavailable) if self._unavailable else self._link.silence()
        self._pings += 1
        if self._welcome:
            self._transmit(wire.PING, Message(sequence=self._last_sent))
        else:
            self._transmit(wire.HELLO, self._hello)
        self._ping_at = time.monotonic() + _PING_SECONDS

    def _note_life(self) -> None:
        self._heard_at = time.monotonic()
        self._ping_at = self._heard_at + _PING_SECONDS
        self._pings = 0

    def _handle(self, reply: Reply) -> None:
        if reply.kind == wire.REFUSAL:
            if reply.code != wire.UNAVAILABLE:
                raise Error(reply.text)
            self._unavailable = reply.text
            return
        if reply.session != self._identity.session:
            return
        self._note_life()
        self._answered, self._unavailable = True, ""
        if reply.kind == wire.ACK and reply.text != self._stalled:
            self._stalled = reply.text
            if reply.text:
                log.warning("the daemon is waiting: %s", reply.text)
        with self._changed:
            if reply.kind == wire.WELCOME and not self._welcome:
                self._welcome = reply
                self._identity.fingerprint = reply.fingerprint
                self._last_sent = reply.next - 1
            if not self._welcome:
                return  # Its welcome waits for the disk, or was lost.
            self._credit = reply.credit
            if reply.acknowledged > self._acknowledged:
                self._acknowledge(reply)
            self._changed.notify_all()
        if reply.kind == wire.RESEND:
            if reply.next <= self._last_sent - len(self._kept):
                raise Error("the daemon has lost rows that it had taken")
            for message in self._kept:
                if message.sequence >= reply.next:
                    self._transmit(wire.ROWS, message)

    def _acknowledge(self, reply: Reply) -> None:
        if reply.acknowledged > self._last_sent:
            raise Error("the daemon acknowledged a message that was never sent")
        sent_rows = 0
        while self._kept and self._kept[0].sequence <= reply.acknowledged:
            message = self._kept.popleft()
            self._kept_cost -= message.cost
            sent_rows += message.rows or 0
        before = self.receipt
        after = Receipt(reply.accepted, reply.rejected + self._blank_rows, reply.unread)
        rejections = [rejection for sequence, rejection in reply.rejections if sequence > self._acknowledged]
        # In CSV such a row is a blank line, which the daemon does not count.
        if (blank_rows := sent_rows - (_total(after) - _total(before))) > 0:
            self._blank_rows += blank_rows
            after = replace(after, rejected=after.rejected + blank_rows)
            rejections.append(_BLANK)
        self.receipt = replace(after, rejections=(*before.rejections, *rejections)[-_KEPT_REJECTIONS:])
        self._acknowledged = reply.acknowledged


def _total(receipt: Receipt) -> int:
    return receipt.accepted + receipt.rejected + receipt.unread
