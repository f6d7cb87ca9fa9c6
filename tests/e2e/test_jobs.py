"""Jobs in a daemon, from their start to their end or its own."""

import itertools
import os
import random
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import TIMEOUT, wait_for

EVENTS = "CREATE TABLE t (ts TIMESTAMP(3), v INT, WATERMARK FOR ts AS ts);"
COUNTS = """SELECT window_start, COUNT(*) AS n
  FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '10' SECOND)) GROUP BY window_start, window_end"""


def stamp(second):
    return time.strftime("%Y-%m-%d %H:%M:%S.000", time.gmtime(second))


def events(*seconds):
    return "".join(f"{stamp(second)},1\n" for second in seconds)


def count_into(name):
    """Starts the job `name`, which writes the file `name`."""
    return f"""CREATE TEMPORARY TABLE sink (window_start TIMESTAMP(3), n BIGINT)
          WITH ('connector' = 'filesystem', 'path' = '{name}', 'format' = 'csv');
        SET 'pipeline.name' = '{name}'; INSERT INTO sink {COUNTS};"""


def written(daemon, name):
    """The counts by window start, in the order written."""
    lines = (daemon.files / name).read_text().replace('"', "").splitlines()
    return [(start, int(count)) for start, count in (line.split(",") for line in lines)]


def test_stop_discards_open_windows_and_drain_emits_them(daemon):
    lines = daemon.lines(EVENTS + count_into("plain"))
    assert {"notice": 'job "plain" has started'} in lines
    assert lines[-1]["end"]["jobs"] == ["plain"]
    daemon.sql(count_into("drained"))
    assert daemon.post_rows("t", events(1, 2, 12, 3))["accepted"] == 4
    assert written(daemon, "plain") == [(stamp(0), 2)]

    job = daemon.job("plain")
    assert (job["state"], job["rows_in"], job["rows_out"], job["late_rows"]) == ("RUNNING", 4, 1, 1)
    assert job["watermarks"] == f"t: {stamp(12)}"
    daemon.sql("STOP JOB 'plain'; STOP JOB 'drained' WITH DRAIN")
    assert written(daemon, "plain") == [(stamp(0), 2)]
    assert written(daemon, "drained") == [(stamp(0), 2), (stamp(10), 1)]
    assert daemon.job("plain") == job | {"state": "STOPPED", "state_bytes": 0, "waiting_for": None}
    wait_for(lambda: 'job "plain" stopped' in daemon.log(), "the log")

    assert "already ended" in daemon.lines("STOP JOB 'plain'")[0]["notice"]
    daemon.sql(count_into("plain"))
    assert [(job["name"], job["state"]) for job in daemon.sql("SHOW JOBS")] == [
        ("drained", "STOPPED"),
        ("plain", "RUNNING"),
    ]


def test_goodbye_and_flush(daemon):
    daemon.sql(EVENTS + count_into("counts"))
    daemon.post_rows("t", events(1), producer="slow")
    daemon.post_rows("t", events(15), producer="fast")
    assert written(daemon, "counts") == []
    daemon.post_rows("t", "", producer="slow", goodbye=True)
    assert written(daemon, "counts") == [(stamp(0), 1)]
    daemon.post_rows("t", "", producer="fast", flush=True)
    assert written(daemon, "counts") == [(stamp(0), 1), (stamp(10), 1)]


def test_a_silent_producer_times_out(daemon):
    daemon.sql(EVENTS.replace(";", " WITH ('scan.watermark.idle-timeout' = '200ms')"))
    stream = daemon.select(COUNTS)
    daemon.post_rows("t", events(1), producer="silent")
    daemon.post_rows("t", events(15), producer="other")
    assert stream.rows(1) == [[stamp(0), 1]]


def test_a_job_that_joins_a_flowing_table_withholds_partial_windows(daemon):
    daemon.sql(EVENTS)
    daemon.post_rows("t", events(1, 2))
    stream = daemon.select("SET 'pipeline.name' = 'q';" + COUNTS)
    daemon.post_rows("t", events(3, 11, 12, 21))
    assert stream.rows(1) == [[stamp(10), 2]]
    assert daemon.job("q")["withheld_rows"] == 1
    daemon.sql("STOP JOB 'q' WITH DRAIN")
    rows, last = stream.rest()
    assert (rows, list(last)) == ([[stamp(20), 1]], ["end"])
    assert any("withheld" in notice for notice in stream.notices)


def test_jobs_come_and_go_while_rows_flow(daemon):
    daemon.sql(EVENTS + count_into("steady"))
    done = threading.Event()

    def produce():
        for first in itertools.count(0, 7):
            if done.is_set():
                return first
            assert daemon.post_rows("t", events(*range(first, first + 7)))["accepted"] == 7

    def churn(worker):
        choices = random.Random(worker)
        for number in range(8):
            name = f"job-{worker}-{number}"
            daemon.sql(count_into(name))
            if choices.random() < 0.7:
                wait_for(lambda name=name: daemon.job(name)["rows_out"], "a window")
            daemon.select(COUNTS).close()
            daemon.sql(f"STOP JOB '{name}'")
            assert {count for _, count in written(daemon, name)} <= {10}

    with ThreadPoolExecutor(4) as pool:
        producer = pool.submit(produce)
        try:
            list(pool.map(churn, range(3)))
        finally:
            done.set()
    daemon.sql("STOP JOB 'steady' WITH DRAIN")
    assert sum(count for _, count in written(daemon, "steady")) == producer.result()


def test_a_failing_job_leaves_the_others_alone(daemon):
    daemon.sql("""CREATE TABLE t (v INT) WITH ('errors' = 'fail');
        CREATE TABLE sink (v INT) WITH ('connector' = 'blackhole'); INSERT INTO sink SELECT 6 / v FROM t""")
    healthy, failing = daemon.select("SELECT v FROM t"), daemon.select("SELECT 6 / v FROM t")
    for row in ["2\n", "0\n", "3\n"]:
        daemon.post_rows("t", row)
    assert healthy.rows(3) == [[2], [0], [3]]
    rows, last = failing.rest()
    assert rows == [[3]]
    assert "division by zero" in last["error"]["message"]
    wait_for(lambda: 'job "insert-into-sink" failed' in daemon.log(), "the log")
    job = daemon.job("insert-into-sink")
    assert job["state"] == "FAILED"
    assert "division by zero" in job["error"]


def test_a_select_is_a_job_until_its_client_leaves(daemon):
    daemon.sql(EVENTS)
    stream = daemon.select(COUNTS)
    assert [job["state"] for job in daemon.sql("SHOW JOBS")] == ["RUNNING"]
    daemon.post_rows("t", events(100, 1))
    stream.close()
    wait_for(lambda: daemon.job("select-1")["state"] == "STOPPED", "the job to end")
    assert daemon.metric("penstock_late_rows_total", query="select-1") == 1
    daemon.sql("DROP TABLE t")


def test_only_the_latest_ended_jobs_are_kept(daemon):
    daemon.sql("CREATE TABLE t (v INT); CREATE TABLE sink (v INT) WITH ('connector' = 'blackhole')")
    cycle = "SET 'pipeline.name' = 'j{0}'; INSERT INTO sink SELECT v FROM t; STOP JOB 'j{0}';"
    jobs = daemon.sql("".join(map(cycle.format, range(105))) + "SHOW JOBS")
    inserts = [f"j{number}" for number in range(5, 105)]
    assert [job["name"] for job in jobs] == inserts
    daemon.sql("SELECT 1;" * 25)
    selects = [f"select-{number}" for number in range(6, 26)]
    assert [job["name"] for job in daemon.sql("SHOW JOBS")] == inserts + selects


def test_a_name_lasts_for_the_script_and_gets_a_suffix_when_taken(daemon):
    daemon.sql("CREATE TABLE t (v INT); CREATE TABLE sink (v INT) WITH ('connector' = 'blackhole')")
    name, insert = "SET 'pipeline.name' = 'n';", "INSERT INTO sink SELECT v FROM t;"
    daemon.request("POST", "/v1/sql?session=shell", name + "SELECT 1;" + insert + insert)
    daemon.request("POST", "/v1/sql?session=shell", insert)
    assert [job["name"] for job in daemon.sql("SHOW JOBS")] == ["n", "n-2", "n-3"]
    assert "already running" in daemon.refusal(name + insert)["message"]


def test_listings_have_the_same_types_whatever_they_hold(daemon):
    daemon.sql("SELECT 1")
    schema = daemon.lines("DESCRIBE JOB 'select-1'")[0]["schema"]
    assert {column["type"] for column in schema} == {"STRING", "BIGINT", "TIMESTAMP(3)"}


def test_a_slow_stop_holds_up_no_other_script(daemon):
    daemon.sql(EVENTS)
    os.mkfifo(daemon.files / "slow")
    daemon.sql(count_into("slow"))
    daemon.post_rows("t", events(1))
    with ThreadPoolExecutor(1) as pool:
        stop = pool.submit(daemon.lines, "STOP JOB 'slow' WITH DRAIN")
        wait_for(lambda: daemon.post_rows("t", events(1))["unread"], "the job to let go of its table")
        job = daemon.job("slow")
        assert job["state"] == "RUNNING"
        assert written(daemon, "slow") == [(stamp(0), job["rows_in"])]
        assert "has stopped" in stop.result()[0]["notice"]


def test_a_stuck_sink_holds_up_neither_stop_nor_shutdown(daemon):
    daemon.sql(EVENTS)
    for name in ["stopped", "left"]:
        os.mkfifo(daemon.files / name)
        daemon.sql(count_into(name))
    with ThreadPoolExecutor(1) as pool:
        blocked = pool.submit(daemon.post_rows, "t", events(1, 12))
        wait_for(lambda: daemon.job("stopped")["rows_in"] == 2, "the rows")
        assert "was cancelled" in daemon.lines("STOP JOB 'stopped' WITH DRAIN")[0]["notice"]
        assert not blocked.done()
        daemon.stop()


def test_a_client_that_stops_reading_is_dropped_so_that_others_go_on(daemon):
    daemon.sql("""CREATE TABLE t (s STRING); CREATE TABLE sink (s STRING) WITH ('connector' = 'blackhole');
        INSERT INTO sink SELECT s FROM t""")
    with socket.socket() as deaf:
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        deaf.connect(("127.0.0.1", daemon.port))
        deaf.sendall(b"POST /v1/sql HTTP/1.1\r\nContent-Length: 15\r\n\r\nSELECT s FROM t")
        wait_for(lambda: len(daemon.sql("SHOW JOBS")) == 2, "the query")
        assert daemon.post_rows("t", (b"x" * 999 + b"\n") * 20_000)["accepted"] == 20_000
        deaf.shutdown(socket.SHUT_WR)
        assert b'"the client stopped reading its results' in deaf.makefile("rb").read()[-500:]
    assert daemon.job("insert-into-sink")["rows_out"] == 20_000
    wait_for(lambda: "stopped reading" in daemon.log(), "the log")


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_shutdown_keeps_closed_windows_and_tells_clients_why(daemon, signal_number):
    daemon.sql(EVENTS + count_into("counts"))
    stream = daemon.select(COUNTS)
    daemon.post_rows("t", events(1, 2, 12))
    with socket.create_connection(("127.0.0.1", daemon.port), TIMEOUT) as uploader:
        uploader.sendall(
            b"POST /v1/tables/t/rows HTTP/1.1\r\nContent-Length: 999\r\n\r\n" + events(13).encode()
        )
        wait_for(lambda: daemon.job("counts")["rows_in"] == 4, "the row")
        daemon.stop(signal_number)
        assert uploader.recv(4096).startswith(b"HTTP/1.1 503 ")
    assert written(daemon, "counts") == [(stamp(0), 2)]
    rows, last = stream.rest()
    assert (rows, last["error"]["message"]) == ([[stamp(0), 2]], "the daemon is shutting down")


def test_an_idle_daemon_sleeps(daemon):
    def busy_seconds():
        threads = Path(f"/proc/{daemon.process.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9

    daemon.sql(EVENTS + count_into("counts"))
    stream = daemon.select(COUNTS)
    stream.response.readline()  # Each line is a heartbeat, a second after the one before.
    busy_before, start = busy_seconds(), time.monotonic()
    stream.response.readline()
    assert 0 < busy_seconds() - busy_before < 0.02 * (time.monotonic() - start)
