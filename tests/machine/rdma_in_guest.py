"""Runs inside a guest that has Soft-RoCE, in the folder that test_rdma.py has filled.

Arguments name the checks to run; the default is all.
"""

import json
import os
import resource
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from harness import BIN, TIMEOUT, Daemon, penstock, set_flags, wait_for

HOST = os.environ.get("RDMA_ADDR")
YSB_ADS = """CREATE TABLE ads (ts TIMESTAMP(3), user_id BIGINT, page_id BIGINT, ad_id BIGINT, ad_type BIGINT,
                               event_type BIGINT, ip BIGINT, WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)"""
YSB_CAMPAIGNS = """CREATE TABLE campaigns (ad_id BIGINT, campaign_id BIGINT)
                   WITH ('connector' = 'filesystem', 'path' = 'campaigns.csv')"""
YSB_QUERY = """
    CREATE TEMPORARY VIEW shown AS
      SELECT e.ts, c.campaign_id FROM ads e JOIN campaigns c ON e.ad_id = c.ad_id WHERE e.event_type = 0;
    SELECT window_start, campaign_id, COUNT(*) AS views
    FROM TABLE(TUMBLE(TABLE shown, DESCRIPTOR(ts), INTERVAL '10' SECOND))
    GROUP BY window_start, window_end, campaign_id"""
COPY = """CREATE TABLE t (n INT, s STRING);
          CREATE TABLE copy (n INT, s STRING) WITH ('connector' = 'filesystem', 'path' = 'copy.csv');
          INSERT INTO copy SELECT * FROM t"""
ROWS = "".join(f"{n},row number {n}\n" for n in range(60_000))
SMALL_POOL = ("rdma.slot=16KiB", "rdma.pool=256KiB")
# Root ignores the limit.
UNPRIVILEGED = ["setpriv", "--bounding-set", "-ipc_lock", "prlimit"]


@contextmanager
def rdma_daemon(*settings, host=HOST, wrapper=()):
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--rdma", f"{host}:0", *set_flags("endpoints.insecure=true", *settings)]
        daemon = Daemon(Path(folder), flags, wrapper=wrapper)
        try:
            yield daemon
        except BaseException:
            print(daemon.log())
            raise
        finally:
            for stream in daemon.streams:
                stream.close()
            daemon.stop()


def start_send(to, table, *arguments):
    command = [BIN / "penstock", "send", "--to", to, "--table", table, *arguments]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True)


def finish(sender, rows, rest=""):
    """Returns its standard error."""
    stdout, stderr = sender.communicate(rest, TIMEOUT)
    assert (sender.returncode, stdout) == (0, f"accepted {rows}, rejected 0, unread 0\n"), (stdout, stderr)
    return stderr


def await_free_slots(daemon, count):
    wait_for(lambda: daemon.metric("penstock_rdma_slots", state="free") == count, "the slots to return")


def check_verbs():
    subprocess.run([BIN.parent / "tests" / "bin" / "rdma_test"], check=True)


def check_ysb_from_three_producers():
    with rdma_daemon(f"files.root={Path.cwd()}") as daemon:
        options = "'format' = 'packed', 'producers.expected' = '3', 'scan.watermark.idle-timeout' = '0'"
        results = daemon.select(f"{YSB_ADS} WITH ({options}); {YSB_CAMPAIGNS}; {YSB_QUERY}")
        addresses = (daemon.rdma, daemon.rdma, daemon.zmq)
        senders = [start_send(to, "ads", "--flush", f"ads{n}") for n, to in enumerate(addresses)]
        for sender in senders:
            finish(sender, 50_000)
        expected = [list(json.loads(row).values()) for row in Path("expected.json").read_text().splitlines()]
        assert sorted(results.rows(len(expected))) == sorted(expected)
        assert daemon.metric("penstock_output_rows_total") == len(expected)
        assert daemon.metric("penstock_ingress_rows_total", transport="rdma") == 100_000
        assert daemon.metric("penstock_rdma_received_bytes_total", read="in_place") == 100_000 * 56


def check_a_window_larger_than_the_pool_closes():
    with rdma_daemon(*SMALL_POOL, host="0.0.0.0") as daemon:
        results = daemon.select("""
            CREATE TABLE t (ts TIMESTAMP(3), v BIGINT, WATERMARK FOR ts AS ts) WITH ('format' = 'packed');
            SELECT COUNT(*), COUNT(DISTINCT v)
            FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' SECOND))
            GROUP BY window_start, window_end""")
        rows = b"".join(struct.pack("<qq", 0, n) for n in range(1024)) * 256 + struct.pack("<qq", 1000, 0)
        assert len(rows) > 16 * (256 << 10)
        done = penstock("send", "--to", daemon.rdma.replace("0.0.0.0", HOST), "--table", "t", "-", stdin=rows)
        assert done.returncode == 0, done.stderr
        assert results.rows(1) == [[256 * 1024, 1024]]


def check_a_killed_producer_resumes():
    with rdma_daemon(*SMALL_POOL) as daemon:
        daemon.sql(COPY)
        for run in range(1, 4):
            sender = start_send(daemon.rdma, "t", "--producer", "p", "--resume", "-")
            # This returns while the last of it is still on its way.
            sender.stdin.write(ROWS[: len(ROWS) * run // 4])
            sender.kill()
            # A run looks at the bookmark on one connection, and takes over on another.
            wait_for(lambda run=run: daemon.metric("penstock_rdma_disconnects_total") == 2 * run, "its end")
            await_free_slots(daemon, 16)
        stderr = finish(start_send(daemon.rdma, "t", "--producer", "p", "--resume", "-"), 60_000, ROWS)
        assert "resuming standard input after line" in stderr
        assert (daemon.files / "copy.csv").read_text() == ROWS
        # The other transport knows how far it came, too.
        finish(start_send(daemon.zmq, "t", "--producer", "p", "--resume", "-"), 60_001, ROWS + "1,more\n")
        assert (daemon.files / "copy.csv").read_text() == ROWS + "1,more\n"


def check_a_frozen_producer_is_dropped_and_goes_on():
    with rdma_daemon(*SMALL_POOL, "rdma.timeout=2s") as daemon:
        daemon.sql(COPY)
        sender = start_send(daemon.rdma, "t", "-")
        sender.stdin.write(ROWS[: len(ROWS) // 2])
        sender.send_signal(signal.SIGSTOP)
        await_free_slots(daemon, 16)
        assert daemon.metric("penstock_rdma_disconnects_total", cause="silent") >= 1
        wait_for(lambda: "it was silent for 2000 ms" in daemon.log(), "the warning")
        sender.send_signal(signal.SIGCONT)
        finish(sender, 60_000, ROWS[len(ROWS) // 2 :])
        assert (daemon.files / "copy.csv").read_text() == ROWS


def check_long_replies_idleness_and_shutdown():
    with rdma_daemon() as daemon:
        columns = ", ".join(f"column_{n} INT" for n in range(2000))
        # The producer of a table with a log is not told: it waits for the daemon's return.
        daemon.sql(f"CREATE TABLE t ({columns}) WITH ('durability' = 'none', 'csv.header' = 'false')")
        sender = start_send(daemon.rdma, "t", "-")
        sender.stdin.write("x\n")
        sender.stdin.flush()
        assert sender.stderr.readline().startswith("rejected: standard input, line 1")

        tasks = Path(f"/proc/{daemon.process.pid}/task").iterdir()
        thread = next(task for task in tasks if (task / "comm").read_text() == "endpoints\n")
        # A thread that polled would never be seen asleep.
        wait_for(lambda: "State:\tS" in (thread / "status").read_text(), "the endpoints' thread to sleep")
        assert daemon.metric("penstock_rdma_connections") == 1

        daemon.stop()
        assert sender.wait(TIMEOUT) == 1
        assert "the daemon is shutting down" in sender.stderr.read()


def check_why_a_producer_cannot_connect():
    with rdma_daemon() as stopped:
        pass
    with rdma_daemon(*SMALL_POOL, wrapper=[*UNPRIVILEGED, "--memlock=8388608"]) as full:
        resource.prlimit(full.process.pid, resource.RLIMIT_MEMLOCK, (4096, 4096))
        reasons = {
            stopped.rdma: "nothing listens there",
            full.rdma: "turned the connection down\nhint: the daemon's memlock limit",
            "rdma://127.0.0.1:7463": "loopback does not work",
        }
        for sender, reason in [(start_send(to, "t", "-"), reason) for to, reason in reasons.items()]:
            stderr = sender.communicate("", TIMEOUT)[1]
            assert sender.returncode == 1 and reason in stderr, stderr


def check_the_token():
    with tempfile.TemporaryDirectory() as folder:
        right, wrong = Path(folder, "right"), Path(folder, "wrong")
        right.write_text("0123456789abcdef\n")
        wrong.write_text("0123456789abcdeg\n")
        with rdma_daemon(f"auth.token_file={right}", "endpoints.insecure=false") as daemon:
            penstock("sql", "--server", daemon.url, "--token-file", right, "-e", COPY)
            send = ["send", "--to", daemon.rdma, "--table", "t", "-", "--token-file"]
            assert "the token is missing or wrong" in penstock(*send, wrong, stdin="1,a\n").stderr
            assert penstock(*send, right, stdin="2,b\n").returncode == 0
            assert (daemon.files / "copy.csv").read_text() == "2,b\n"


def check_two_daemons_send_a_third_partial_states():
    results = "window_start TIMESTAMP(3), campaign_id BIGINT, views BIGINT"
    view, _, query = YSB_QUERY.partition(";")
    with rdma_daemon() as root, rdma_daemon() as left, rdma_daemon() as right:
        stream = root.select(f"""
            {YSB_ADS} WITH ('connector' = 'penstock', 'content' = 'partial-states', 'format' = 'packed',
                            'producers.expected' = '2', 'scan.watermark.idle-timeout' = '0');
            {YSB_CAMPAIGNS}; {YSB_QUERY}""")
        for leaf, name in [(left, "half0"), (right, "half1")]:
            shutil.copy("campaigns.csv", leaf.files)
            shutil.copy(name, leaf.files)
            leaf.sql(f"""
                {YSB_ADS} WITH ('connector' = 'filesystem', 'path' = '{name}', 'format' = 'packed');
                {YSB_CAMPAIGNS}; {view};
                CREATE TABLE up ({results})
                WITH ('connector' = 'penstock', 'content' = 'partial-states', 'url' = '{root.rdma}');
                INSERT INTO up {query}""")
        expected = [
            list(json.loads(line).values()) for line in Path("expected.json").read_text().splitlines()
        ]
        assert sorted(stream.rows(len(expected))) == sorted(expected)
        sent = root.metric("penstock_rdma_received_bytes_total", read="in_place")
        assert 0 < sent < Path("ads").stat().st_size / 100
        assert root.metric("penstock_ingress_rows_total", table="ads", transport="rdma") >= 16


def check_failures_at_start():
    def failure(*command):
        done = subprocess.run(command, input="", capture_output=True, text=True, timeout=TIMEOUT, check=False)
        assert done.returncode == 1, done.stderr
        return done.stderr

    start = [BIN / "penstockd", "--data-dir", "/tmp/data"]
    start += [*set_flags("memory.dram.bandwidth=1GB/s", "endpoints.insecure=true"), "--rdma"]
    stderr = failure(*UNPRIVILEGED, "--memlock=4194304", *start, f"{HOST}:0")
    assert "memlock limit of 4096 KiB is too low" in stderr and "ulimit -l unlimited" in stderr, stderr
    assert "no RDMA device has that address" in failure(*start, "127.0.0.1:0")
    with rdma_daemon() as daemon:
        assert "already in use" in failure(*start, daemon.rdma.removeprefix("rdma://"))
        send = [BIN / "penstock", "send", "--to", daemon.rdma, "--table", "t", "-"]
        assert "ulimit -l unlimited" in failure(*UNPRIVILEGED, "--memlock=1048576", *send)


def check_a_removed_device_is_unhealthy():
    """Last, since the device is gone afterwards."""
    with rdma_daemon() as bound, rdma_daemon(host="0.0.0.0") as everywhere:
        assert [daemon.request("GET", "/healthz")[0] for daemon in (bound, everywhere)] == [200, 200]
        # It returns only once both have stopped.
        removal = subprocess.Popen(["rdma", "link", "delete", "rxe0"])
        for daemon in (bound, everywhere):
            wait_for(lambda daemon=daemon: daemon.request("GET", "/healthz")[0] == 503, "bad health")
            assert "rxe0 has been removed" in daemon.request("GET", "/healthz")[1]
    assert removal.wait(TIMEOUT) == 0


def main(*names):
    for name in names or [name for name in globals() if name.startswith("check_")]:
        started = time.monotonic()
        globals()[name]()
        print(f"{name} passed in {time.monotonic() - started:.0f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
