"""The bytes of the acknowledged protocol, which docs/protocol.md specifies."""

import struct
from dataclasses import dataclass
from typing import NamedTuple

from ._errors import Error
from ._receipt import Rejection

HELLO, ROWS, PING, CLOSE = 1, 2, 3, 4
WELCOME, ACK, RESEND, REFUSAL = 129, 130, 131, 132
HAS_WATERMARK, GOODBYE, FLUSH, NO_HEADER, HAS_BOOKMARK, RESUME = 1, 2, 4, 8, 16, 32
UNAVAILABLE = 7
MESSAGE_COST_BYTES = 1024
MAX_TABLE_BYTES = 1024
MAX_NAME_BYTES = MAX_BOOKMARK_BYTES = 255

_MAGIC, _VERSION = b"PNST", 1
_REQUEST = struct.Struct("<4sBBHQQQQqQIHH")
_REPLY = struct.Struct("<4sBBHQQQQQQQQIII")

Payload = bytes | memoryview


@dataclass
class Message:
    """Whole rows, and what takes effect after them."""

    payload: Payload | bytearray = b""
    rows: int | None = 0  # None if they are not counted, and so cannot share a message.
    lines: int = 0
    flags: int = 0
    watermark: int = 0
    bookmark: bytes = b""
    sequence: int = 0
    lines_before: int = 0

    @property
    def cost(self) -> int:
        return len(self.payload) + MESSAGE_COST_BYTES


@dataclass
class Identity:
    """What all the requests of a session have in common."""

    table: bytes
    producer: bytes
    session: int
    fingerprint: int = 0

    def header(self, kind: int, acknowledged: int, message: Message) -> bytes:
        flags = message.flags | (HAS_BOOKMARK if message.bookmark else 0) | (NO_HEADER if message.rows else 0)
        fixed = _REQUEST.pack(
            *(_MAGIC, _VERSION, kind, flags, self.session, message.sequence, acknowledged, self.fingerprint),
            *(message.watermark, message.lines_before, len(message.payload)),
            *(len(self.table), len(self.producer)),
        )
        bookmark = bytes([len(message.bookmark)]) + message.bookmark if message.bookmark else b""
        return fixed + self.table + self.producer + bookmark


class Reply(NamedTuple):
    kind: int
    code: int
    session: int
    next: int
    acknowledged: int
    fingerprint: int
    credit: int
    accepted: int
    rejected: int
    unread: int
    largest_payload: int
    text: str
    rejections: list[tuple[int, Rejection]]  # Each after its message's number.
    bookmark: bytes


def parse_reply(data: bytes) -> Reply | None:
    """None if it is of a kind that a later daemon has added."""
    if data[:4] != _MAGIC or len(data) < _REPLY.size:
        raise Error(f"the reply is not that of a Penstock daemon: {data[:40]!r}")
    _, version, *fields, rejection_count, _ = _REPLY.unpack_from(data)
    if version != _VERSION:
        raise Error(f"the daemon speaks version {version} of the protocol, and this package {_VERSION}")
    if fields[0] not in (WELCOME, ACK, RESEND, REFUSAL):
        return None
    at = _REPLY.size - 4

    def take(size: int) -> bytes:
        nonlocal at
        at += size
        return data[at - size : at]

    def number(size: int) -> int:
        return int.from_bytes(take(size), "little")

    def text() -> str:
        return take(number(4)).decode(errors="replace")

    fields.append(text())
    fields.append(
        [
            (number(8), Rejection(number(8) or None, text() or None, text(), text()))
            for _ in range(rejection_count)
        ]
    )
    return Reply(*fields, take(number(4)) if fields[0] == WELCOME else b"")  # type: ignore[call-arg]
