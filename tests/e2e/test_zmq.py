"""The PULL endpoint, fed by a stock PUSH socket, and the rules of time across producers."""

import os
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import zmq
from harness import BIN, TIMEOUT, Daemon, penstock, wait_for

COUNTS = """SELECT window_start, COUNT(*) FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '10' SECOND))
            GROUP BY window_start, window_end"""


def create(daemon: Daemon, *options: str) -> None:
    listed = ", ".join(["'durability' = 'none'", *options])
    daemon.sql(f"CREATE TABLE t (ts TIMESTAMP(3), v INT, WATERMARK FOR ts AS ts) WITH ({listed})")


def at(second: int) -> str:
    return f"1970-01-01 00:{second // 60:02}:{second % 60:02}.000"


def rows(*seconds: int) -> bytes:
    return "".join(f"{at(second)},1\n" for second in seconds).encode()


def packed(milliseconds: np.ndarray) -> bytes:
    array = np.ones(len(milliseconds), [("ts", "<i8"), ("v", "<i4")])
    array["ts"] = milliseconds
    return array.tobytes()


@pytest.fixture
def context() -> Iterator[zmq.Context]:
    context = zmq.Context()
    context.setsockopt(zmq.SNDTIMEO, TIMEOUT * 1000)
    yield context
    context.destroy(linger=0)


def connect(context: zmq.Context, daemon: Daemon) -> zmq.Socket:
    push = context.socket(zmq.PUSH)
    push.connect(daemon.zmq_pull)
    return push


def await_rows(daemon: Daemon, count: int) -> None:
    wait_for(lambda: daemon.metric("penstock_ingress_rows_total", transport="zmq_pull") == count, "the rows")


def watermark(daemon: Daemon) -> float | None:
    return daemon.metric("penstock_watermark_timestamp_seconds", table="t")


def test_windows_appear_while_the_stream_is_open(daemon, context):
    create(daemon)
    counts = daemon.select(COUNTS)
    push = connect(context, daemon)
    push.send_multipart([b"t", rows(1, 2, 11)])
    assert counts.rows(1) == [[at(0), 2]]
    push.send_multipart([b"t", f"v,ts\n1,{at(12)}\n1,{at(20)}".encode()])
    assert counts.rows(1) == [[at(10), 2]]


def test_one_row_messages_keep_their_order_and_their_own_faults(daemon, context):
    daemon.sql("CREATE TABLE t (n INT, s STRING)")
    stream = daemon.select("SELECT n, s FROM t")
    push = connect(context, daemon)
    expected = [[n, f"a string too long to be inline, {n}"] for n in range(5000)]
    for n, text in expected:
        push.send_multipart([b"t", f'{n},"{text}"'.encode()])
        if n % 100 == 0:
            push.send_multipart([b"t", b'0,"never closed'])
    assert stream.rows(5000) == expected
    assert daemon.metric("penstock_rejected_rows_total") == 50


def test_the_slowest_named_producer_holds_the_watermark_until_its_goodbye(daemon, context):
    create(daemon)
    counts = daemon.select(COUNTS)
    push = connect(context, daemon)
    push.send_multipart([b"t", rows(1), b"slow"])
    push.send_multipart([b"t", rows(2, 35), b"fast"])
    push.send_multipart([b"t", rows(3, 12), b"slow"])
    assert counts.rows(1) == [[at(0), 3]]
    assert watermark(daemon) == 12

    daemon.post_rows("t", "", producer="slow", goodbye=True)
    assert counts.rows(1) == [[at(10), 1]]
    daemon.post_rows("t", "", producer="fast", flush=True)
    assert counts.rows(1) == [[at(30), 1]]


def test_a_silent_producer_times_out(daemon, context):
    create(daemon, "'scan.watermark.idle-timeout' = '300ms'")
    counts = daemon.select(COUNTS)
    push = connect(context, daemon)
    started = time.monotonic()
    push.send_multipart([b"t", rows(1), b"silent"])
    push.send_multipart([b"t", rows(2, 15), b"other"])
    assert counts.rows(1) == [[at(0), 2]]
    assert time.monotonic() - started >= 0.3


def test_the_watermark_waits_for_the_expected_producers(daemon, context):
    create(daemon, "'producers.expected' = '2'")
    counts = daemon.select(COUNTS)
    push = connect(context, daemon)
    push.send_multipart([b"t", rows(1, 25), b"first"])
    await_rows(daemon, 2)
    assert watermark(daemon) is None
    push.send_multipart([b"t", rows(2, 11), b"second"])
    assert counts.rows(1) == [[at(0), 2]]


def test_bad_messages_are_counted_and_disturb_nothing(daemon, context):
    create(daemon)
    daemon.sql("CREATE TABLE hole (v INT) WITH ('connector' = 'blackhole')")
    counts = daemon.select(COUNTS)
    push = connect(context, daemon)
    bad = [
        [b"t"],
        [b"t", rows(1), b"p", b"one too many"],
        [b"", rows(1)],
        [b"\xff\x1b[2J", rows(1)],
        [b"hole", b"1\n"],
        [b"t", rows(1, 2, 3), b"p" * 256],
        [b"t", bytes((64 << 20) + 1)],
        *[[b"missing", rows(1)]] * 200,
    ]
    for frames in [[b"t", rows(1)], *bad, [b"t", rows(2, 10)]]:
        push.send_multipart(frames)
    assert counts.rows(1) == [[at(0), 2]]
    assert daemon.metric("penstock_refused_messages_total") == len(bad)
    assert daemon.metric("penstock_rejected_rows_total", table="t") == 3 + 1
    log = daemon.log()
    assert "[table, payload]" in log and "over the limit of 64 MiB" in log and "missing" in log
    assert log.count("refused a message") <= 20 and "\x1b" not in log


def test_a_stalled_sink_pauses_producers_and_nothing_is_lost_or_late(start_daemon, context, tmp_path):
    daemon = start_daemon("--set", "memory.limit=64MiB")
    create(
        daemon, "'format' = 'packed'", "'producers.expected' = '2'", "'scan.watermark.idle-timeout' = '1s'"
    )
    daemon.sql("CREATE TABLE sums (n BIGINT) WITH ('connector' = 'filesystem', 'path' = 'sums.csv')")
    daemon.sql(f"SET 'pipeline.name' = 'sums'; INSERT INTO sums {COUNTS.replace('window_start, C', 'C')}")
    # A client would be dropped for stalling that long.
    os.mkfifo(daemon.files / "stalled")
    daemon.sql("""CREATE TABLE stalled (ts TIMESTAMP(3), v INT)
                    WITH ('connector' = 'filesystem', 'path' = 'stalled');
                  SET 'pipeline.name' = 'copy'; INSERT INTO stalled SELECT ts, v FROM t""")
    each, step = 1_000_000, 10_000
    (tmp_path / "rows").write_bytes(packed(np.arange(each)))

    def push_rows() -> None:
        for first in range(0, each, step):
            push.send_multipart([b"t", packed(np.arange(first, first + step)), b"pushed"])

    push = connect(context, daemon)
    pusher = threading.Thread(target=push_rows)
    command = [BIN / "penstock", "send", "--to", daemon.zmq, "--table", "t", tmp_path / "rows"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as sender:
        wait_for(lambda: daemon.metric("penstock_ingress_rows_total"), "send to start")
        pusher.start()
        # Two producers, each paused for longer than the idle timeout.
        wait_for(lambda: daemon.metric("penstock_backpressure_seconds_total") > 4, "a long pause")
        assert daemon.metric("penstock_ingress_rows_total") < 2 * each
        with (daemon.files / "stalled").open("rb") as pipe:
            assert sum(1 for _ in islice(pipe, 2 * each)) == 2 * each
        assert sender.communicate(timeout=TIMEOUT)[0] == f"accepted {each}, rejected 0, unread 0\n"
    pusher.join()

    daemon.post_rows("t", "", producer="pushed", flush=True)
    assert sum(map(int, (daemon.files / "sums.csv").read_text().split())) == 2 * each
    assert daemon.metric("penstock_late_rows_total", query="sums") == 0


def test_no_row_is_lost_when_far_more_is_sent_than_memory_holds(start_daemon, context):
    daemon = start_daemon("--set", "memory.limit=8MiB")
    daemon.sql("""CREATE TABLE t (a BIGINT, b BIGINT, c BIGINT, s STRING);
        CREATE TABLE hole (a BIGINT) WITH ('connector' = 'blackhole'); INSERT INTO hole SELECT a FROM t""")
    count, requests = 400_000, 12
    body = b"1,2,3,x\n" * count
    push = connect(context, daemon)
    push.send_multipart([b"t", body])
    with ThreadPoolExecutor(requests) as pool:
        receipts = pool.map(lambda _: daemon.post_rows("t", body), range(requests))
        assert [receipt["accepted"] for receipt in receipts] == [count] * requests
    await_rows(daemon, count)
    assert daemon.metric("penstock_rejected_rows_total", table="t") == 0


def test_the_endpoints_sleep_while_idle(daemon, context):
    create(daemon)
    push = connect(context, daemon)
    push.send_multipart([b"t", rows(1)])
    await_rows(daemon, 1)
    assert penstock("send", "--to", daemon.zmq, "--table", "t", os.devnull).returncode == 0
    tasks = Path(f"/proc/{daemon.process.pid}/task").iterdir()
    (thread,) = [task for task in tasks if (task / "comm").read_text() == "endpoints\n"]

    def wake_ups() -> int:
        return int((thread / "status").read_text().split("\nvoluntary_ctxt_switches:")[1].split()[0])

    before = wake_ups()
    time.sleep(0.6)  # What is measured is that nothing happens.
    assert wake_ups() - before <= 2


@pytest.mark.parametrize("flag", ["--zmq", "--zmq-pull"])
def test_an_endpoint_that_cannot_be_bound_is_named(tmp_path, flag):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for endpoint, cause in [
            (f"tcp://127.0.0.1:{taken.getsockname()[1]}", "in use"),
            ("tcp://127.0.0.1:65536", "port"),
            ("127.0.0.1:0", "tcp://"),
        ]:
            flags = {"--http": "127.0.0.1:0", "--zmq": "tcp://127.0.0.1:*", "--zmq-pull": "tcp://127.0.0.1:*"}
            arguments = [word for pair in (flags | {flag: endpoint}).items() for word in pair]
            command = [BIN / "penstockd", "--data-dir", tmp_path, *arguments]
            done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT, check=False)
            assert done.returncode == 1
            assert f'cannot bind {flag} to "{endpoint}"' in done.stderr and cause in done.stderr
