"""What the whole process takes, which only a build without sanitizers can show."""

import os
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import zmq
from harness import Daemon, wait_for

SECONDS = 120
MESSAGE_ROWS = 1 << 16
WINDOW_MESSAGES = 40
ROW = np.dtype([("ms", "<i8"), ("k", "<i8"), ("v", "<i8")])
SCRIPT = """
    CREATE TABLE t (ts TIMESTAMP(3), k BIGINT, v BIGINT, WATERMARK FOR ts AS ts - INTERVAL '2' SECOND)
      WITH ('format' = 'packed', 'durability' = 'none');
    CREATE TABLE slow (k BIGINT, n BIGINT, kinds BIGINT, total BIGINT)
      WITH ('connector' = 'filesystem', 'path' = 'pipe', 'format' = 'packed');
    SET 'pipeline.name' = 'soak';
    INSERT INTO slow SELECT k, COUNT(*), COUNT(DISTINCT v), SUM(v)
      FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' SECOND)) GROUP BY window_start, window_end, k"""


def most_resident_mib(daemon):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{daemon.process.pid}/status").read_text())[1]) >> 10


def test_a_fast_producer_and_a_slow_sink_lose_no_row_and_keep_to_the_limit(tmp_path):
    daemon = Daemon(
        tmp_path, ["--set", "memory.limit=512MiB", "--set", "memory.hbm.mode=emulate"], bandwidth=None
    )
    os.mkfifo(daemon.files / "pipe")
    hurry = threading.Event()
    totals = np.zeros(4, np.int64)

    def read_slowly():
        with (daemon.files / "pipe").open("rb") as pipe:
            while results := pipe.read(1 << 16):
                totals[:] += np.frombuffer(results, "<i8").reshape(-1, 4).sum(axis=0)
                hurry.wait(0.005)

    reader = threading.Thread(target=read_slowly, daemon=True)
    reader.start()
    random = np.random.default_rng(1)
    rows = np.zeros(MESSAGE_ROWS, ROW)
    messages = sum_sent = 0
    try:
        daemon.sql(SCRIPT)
        with zmq.Context() as context, context.socket(zmq.PUSH) as push:
            push.set(zmq.SNDHWM, 8)
            push.set(zmq.SNDTIMEO, 60_000)
            push.connect(daemon.zmq_pull)
            end = time.monotonic() + SECONDS
            while time.monotonic() < end:
                rows["ms"] = messages * 1000 // WINDOW_MESSAGES
                rows["k"], rows["v"] = random.integers(0, 1 << 20, (2, MESSAGE_ROWS))
                push.send_multipart([b"t", rows.tobytes()])
                messages += 1
                sum_sent += rows["v"].sum()
            hurry.set()
        sent = messages * MESSAGE_ROWS
        wait_for(lambda: daemon.metric("penstock_ingress_rows_total") == sent, "the last rows")
        assert daemon.metric("penstock_job_state", state="running") == 1, daemon.log()
        assert daemon.metric("penstock_backpressure_seconds_total") > SECONDS / 2
        daemon.sql("STOP JOB 'soak' WITH DRAIN")
        reader.join()
        assert (totals[1], totals[3]) == (sent, sum_sent)

        peak_mib = most_resident_mib(daemon)
        print(f"{sent:,} rows, and at most {peak_mib} MiB resident")
        assert 256 < peak_mib <= 512 + 128
        wait_for(lambda: daemon.metric("penstock_memory_mapped_bytes") == 0, "the pools to shrink")
    finally:
        hurry.set()
        daemon.stop()


def test_many_uploads_behind_a_stuck_sink_keep_to_the_limit(tmp_path):
    uploads, body = 200, (b"x" * 999 + b"\n") * 4000
    daemon = Daemon(tmp_path, ["--set", "memory.limit=128MiB"])
    try:
        unread = daemon.select("CREATE TABLE t (s STRING); SELECT * FROM t")
        threads = Path(f"/proc/{daemon.process.pid}/task")
        with ThreadPoolExecutor(uploads) as producers:
            posts = [producers.submit(daemon.post_rows, "t", body, producer=n) for n in range(uploads)]
            wait_for(lambda: len(list(threads.iterdir())) > uploads - 10, "the uploads to connect")
            wait_for(lambda: daemon.metric("penstock_dram_used_bytes") > 16 << 20, "the pool to congest")
            unread.close()
        assert sum(post.result()["accepted"] + post.result()["unread"] for post in posts) == uploads * 4000
        print(f"at most {most_resident_mib(daemon)} MiB resident")
        assert most_resident_mib(daemon) <= 128 + 128
    finally:
        daemon.stop()


def test_keeping_every_rejected_row_keeps_to_the_limit(tmp_path):
    daemon = Daemon(tmp_path, ["--set", "memory.limit=64MiB"])
    try:
        daemon.sql("""CREATE TABLE t (n INT); CREATE TABLE o (s STRING) WITH ('connector' = 'blackhole');
                      INSERT INTO o SELECT raw_text FROM sys.rejected_rows""")
        assert daemon.post_rows("t", "x\n" * 1_000_000)["rejected"] == 1_000_000
        assert daemon.job("insert-into-o")["rows_out"] == 1_000_000
        print(f"at most {most_resident_mib(daemon)} MiB resident")
        assert most_resident_mib(daemon) <= 64 + 32
    finally:
        daemon.stop()
