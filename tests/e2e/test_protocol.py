"""The acknowledged protocol, spoken by a producer that knows only docs/protocol.md."""

import json
import random
import signal
import struct
from collections import namedtuple
from collections.abc import Callable, Iterator

import pytest
import zmq
from harness import TIMEOUT, Daemon, wait_for

REQUEST = struct.Struct("<4sBBHQQQQqQIHH")
REPLY = struct.Struct("<4sBBHQQQQQQQQIII")
HELLO, ROWS, PING, CLOSE = 1, 2, 3, 4
WELCOME, ACK, RESEND, REFUSAL = 129, 130, 131, 132
HAS_WATERMARK, GOODBYE, FLUSH, NO_HEADER = 1, 2, 4, 8
MALFORMED, VERSION, NO_TABLE, FORGOTTEN, FINGERPRINT, TOO_LARGE, UNAVAILABLE = range(1, 8)

Reply = namedtuple(
    "Reply",
    "kind code session next acknowledged fingerprint credit accepted rejected unread largest text rejections",
)


def parse(frame: bytes) -> Reply:
    magic, version, *fields, rejection_count, text_length = REPLY.unpack_from(frame)
    assert (magic, version) == (b"PNST", 1)
    at = REPLY.size + text_length
    text = frame[REPLY.size : at].decode()
    rejections = []
    for _ in range(rejection_count):
        rejection = list(struct.unpack_from("<QQ", frame, at))
        at += 16
        for _ in range(3):
            (length,) = struct.unpack_from("<I", frame, at)
            rejection.append(frame[at + 4 : at + 4 + length])
            at += 4 + length
        rejections.append(rejection)
    return Reply(*fields, text, rejections)


class Producer:
    def __init__(self, context: zmq.Context, endpoint: str, session: int, table: str) -> None:
        self.context, self.endpoint, self.session, self.table = context, endpoint, session, table.encode()
        self.name = b"p"
        self.fingerprint = self.acknowledged = self.lines_before = 0
        self.connect()

    def connect(self) -> None:
        self.socket = self.context.socket(zmq.DEALER)
        self.socket.connect(self.endpoint)

    def header(
        self, kind: int, sequence: int = 0, length: int = 0, flags: int = 0, watermark: int = 0
    ) -> bytes:
        numbers = (self.session, sequence, self.acknowledged, self.fingerprint, watermark)
        lengths = (self.lines_before, length, len(self.table), len(self.name))
        return REQUEST.pack(b"PNST", 1, kind, flags, *numbers, *lengths) + self.table + self.name

    def send(self, sequence: int, payload: bytes = b"", flags: int = 0, watermark: int = 0) -> None:
        self.socket.send_multipart([self.header(ROWS, sequence, len(payload), flags, watermark), payload])

    def receive(self) -> Reply:
        assert self.socket.poll(TIMEOUT * 1000), "timed out waiting for a reply"
        reply = parse(self.socket.recv())
        self.acknowledged = max(self.acknowledged, reply.acknowledged)
        return reply

    def ask(self, kind: int, sequence: int = 0) -> Reply:
        self.socket.send(self.header(kind, sequence))
        return self.receive()

    def hello(self) -> Reply:
        welcome = self.ask(HELLO)
        assert welcome.kind == WELCOME, welcome
        self.fingerprint = welcome.fingerprint
        return welcome

    def await_acknowledgement(self, sequence: int) -> Reply:
        while (reply := self.receive()).acknowledged < sequence:
            assert reply.kind == ACK, reply
        return reply


@pytest.fixture
def connect() -> Iterator[Callable[..., Producer]]:
    context = zmq.Context()
    sessions = iter(range(1, 100))

    def make(daemon: Daemon, table: str = "t") -> Producer:
        return Producer(context, daemon.zmq, next(sessions), table)

    yield make
    context.destroy(linger=0)


def test_the_handshake_describes_the_table(daemon, connect):
    daemon.sql("""CREATE TABLE t (`a"b` DECIMAL(10, 2) NOT NULL, s STRING, c AS 1)
                  WITH ('csv.field-delimiter' = ';', 'errors' = 'skip')""")
    welcome = connect(daemon).hello()
    assert (welcome.next, welcome.acknowledged, welcome.largest) == (1, 0, 64 << 20)
    assert welcome.credit > 0
    assert json.loads(welcome.text) == {
        "table": "t",
        "fingerprint": f"{welcome.fingerprint:016x}",
        "columns": [
            {"name": 'a"b', "type": "DECIMAL(10, 2)", "nullable": False},
            {"name": "s", "type": "STRING", "nullable": True},
        ],
        "options": {"format": "csv", "csv.field-delimiter": ";"},
    }
    assert json.loads(daemon.request("GET", "/v1/tables/t")[1]) == json.loads(welcome.text)


def test_repeats_are_dropped_and_gaps_are_asked_for(daemon, connect):
    daemon.sql("CREATE TABLE t (n INT)")
    stream = daemon.select("SELECT n FROM t")
    producer = connect(daemon)
    producer.hello()
    producer.send(1, b"1\nx\n")
    first = producer.receive()
    assert (first.kind, first.acknowledged, first.accepted, first.rejected) == (ACK, 1, 1, 1)
    assert [rejection[:3] for rejection in first.rejections] == [[1, 2, b"n"]]

    producer.send(1, b"1\nx\n")
    assert producer.receive() == first._replace(rejections=[])
    producer.send(3, b"3\n")
    resend = producer.receive()
    assert (resend.kind, resend.next) == (RESEND, 2)
    producer.send(2, b"2\n")
    producer.send(3, b"3\n")
    assert producer.await_acknowledgement(3).accepted == 3

    again = connect(daemon)
    again.hello()
    again.send(1, b"4\n")
    assert stream.rows(4) == [[1], [2], [3], [4]]


def test_broken_connections_lose_and_double_nothing(daemon, connect):
    daemon.sql("CREATE TABLE t (n INT)")
    stream = daemon.select("SELECT n FROM t")
    producer = connect(daemon)
    producer.hello()
    chance, count = random.Random(1), 500
    while producer.acknowledged < count:
        first = producer.acknowledged + 1
        last = min(first + chance.randrange(40), count)
        for sequence in range(first, last + 1):
            producer.send(sequence, b"%d\n" % sequence)
        producer.socket.close(linger=chance.choice([0, 0, 100]))
        producer.connect()
        reply = producer.ask(PING, last)
        assert reply.kind in (ACK, RESEND)
    assert reply.accepted == count
    daemon.post_rows("t", "0\n")
    assert stream.rows(count + 1) == [[n] for n in [*range(1, count + 1), 0]]


def test_a_message_can_go_on_with_a_file(daemon, connect):
    daemon.sql("CREATE TABLE t (n INT)")
    producer = connect(daemon)
    producer.hello()
    producer.lines_before = 40
    producer.send(1, b"n\n1\n", flags=NO_HEADER)
    reply = producer.await_acknowledgement(1)
    assert (reply.unread, reply.rejected, reply.rejections[0][:2]) == (1, 1, [1, 41])


def test_watermark_goodbye_and_flush(daemon, connect):
    daemon.sql("CREATE TABLE t (ts TIMESTAMP(3), WATERMARK FOR ts AS ts) WITH ('format' = 'packed')")
    counts = daemon.select("""SELECT COUNT(*) FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' SECOND))
                              GROUP BY window_start, window_end""")
    ahead, behind = connect(daemon), connect(daemon)
    behind.name = b"behind"
    for producer, times in [(behind, [1]), (ahead, [1000, 1001, 2000, 2001, 2002])]:
        producer.hello()
        producer.send(1, struct.pack(f"<{len(times)}q", *times))
        producer.await_acknowledgement(1)
    behind.send(2, flags=HAS_WATERMARK, watermark=1000)
    assert counts.rows(1) == [[1]]
    behind.send(3, flags=GOODBYE)
    assert counts.rows(1) == [[2]]
    ahead.send(2, flags=FLUSH)
    assert counts.rows(1) == [[3]]


def test_what_is_wrong_is_refused_and_the_session_goes_on(daemon, connect):
    daemon.sql("CREATE TABLE t (n INT)")
    producer = connect(daemon)
    producer.hello()
    good = producer.header(ROWS, 1, 2)
    huge = bytes((64 << 20) + 1)
    chance = random.Random(2)
    cases = [
        *[([chance.randbytes(length)], MALFORMED) for length in range(80)],
        *[([good[:length], b"1\n"], MALFORMED) for length in range(len(good))],
        ([good], MALFORMED),
        ([good, b"1\n2\n"], MALFORMED),
        ([good, b"1\n", b""], MALFORMED),
        ([good[:4] + b"\2" + good[5:], b"1\n"], VERSION),
        ([good[:64] + b"u" + good[65:], b"1\n"], NO_TABLE),
        ([good[:8] + b"unopened" + good[16:], b"1\n"], FORGOTTEN),
        ([good[:32] + b"other fp" + good[40:], b"1\n"], FINGERPRINT),
        ([producer.header(ROWS, 1, len(huge)), huge], TOO_LARGE),
    ]
    for frames, code in cases:
        producer.socket.send_multipart(frames)
        reply = producer.receive()
        assert (reply.kind, reply.code) == (REFUSAL, code) and reply.text
    assert daemon.metric("penstock_refused_messages_total") == len(cases)

    producer.socket.send_multipart([good + b"a later field", b"1\n"])
    reply = producer.receive()
    assert (reply.acknowledged, reply.accepted, reply.unread) == (1, 0, 1)


def test_a_table_that_is_created_again_ends_the_session(daemon, connect):
    daemon.sql("CREATE TABLE t (n INT)")
    producer = connect(daemon)
    producer.hello()
    daemon.sql("DROP TABLE t; CREATE TABLE t (n BIGINT)")
    producer.send(1, b"1\n")
    reply = producer.receive()
    assert reply.code == FORGOTTEN and "created again" in reply.text
    assert producer.ask(HELLO).code == FINGERPRINT


def test_a_paused_producer_holds_up_no_other_and_is_acknowledged_at_shutdown(start_daemon, connect):
    daemon = start_daemon("--set", "memory.limit=64MiB")
    daemon.sql("CREATE TABLE t (s STRING); CREATE TABLE other (n INT)")
    unread = daemon.select("SELECT s FROM t")
    producer, other = connect(daemon), connect(daemon, "other")
    producer.hello()
    producer.send(1, (b"x" * 999 + b"\n") * 24_000)  # More than the sockets between can hold.
    wait_for(lambda: daemon.metric("penstock_backpressure_seconds_total", table="t") > 0.2, "a pause")
    reply = producer.ask(PING, 1)
    assert (reply.kind, reply.next, reply.acknowledged) == (ACK, 2, 0)

    other.hello()
    other.send(1, b"1\n")
    assert other.receive().acknowledged == 1

    daemon.process.send_signal(signal.SIGTERM)
    wait_for(lambda: other.ask(PING, 2).code == UNAVAILABLE, "the shutdown")
    assert len(unread.rest()[0]) == 24_000
    assert producer.await_acknowledgement(1).accepted == 24_000
    assert daemon.process.wait(TIMEOUT) == 0
