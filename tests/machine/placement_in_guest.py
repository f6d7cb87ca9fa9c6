"""Runs inside a guest whose CPUs 0 and 1 are nodes 0 and 1. test_placement.py starts it."""

import os
import struct
import tempfile
import time
from collections import Counter
from pathlib import Path

from harness import Daemon, set_flags, wait_for
from pages import sample_pages

KEYS = 16
ROWS = 1 << 15  # In a message.
MESSAGES_PER_WINDOW = 8
INPUT_NODE = 1  # Of the threads that receive.
# Only state holds the square of a row's value, so that tells its pages from those of messages.
SCRIPT = """
    CREATE TABLE t (ts TIMESTAMP(3), k BIGINT, v BIGINT, WATERMARK FOR ts AS ts)
      WITH ('format' = 'packed', 'durability' = 'none');
    SET 'pipeline.name' = 'j';
    SELECT k, COUNT(*), COUNT(DISTINCT v * v) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' SECOND)
    GROUP BY window_start, window_end, k"""


class Job:
    def __init__(self, folder, placement):
        # Everything is slow under emulation, so no burst should count as an overload.
        settings = [f"engine.placement={placement}", "engine.target_delay=10min", "memory.hbm.mode=off"]
        self.daemon = Daemon(folder, set_flags(*settings))
        tasks = list(Path(f"/proc/{self.daemon.process.pid}/task").iterdir())
        self.workers = [task for task in tasks if (task / "comm").read_text().startswith("worker-")]
        for task in set(tasks) - set(self.workers):
            os.sched_setaffinity(int(task.name), {INPUT_NODE})
        self.results = self.daemon.select(SCRIPT)
        self.second = 0

    def value(self):
        return 0x1234_5678 + self.second

    def send_window(self):
        """At a rate that leaves the workers mostly idle. It closes the window before."""
        self.second += 1
        rows = b"".join(struct.pack("<qqq", self.second * 1000, key, self.value()) for key in range(KEYS))
        for _ in range(MESSAGES_PER_WINDOW):
            start = time.monotonic()
            assert self.daemon.post_rows("t", rows * (ROWS // KEYS))["accepted"] == ROWS
            time.sleep(2 * (time.monotonic() - start))
        if self.second > 1:
            count = MESSAGES_PER_WINDOW * ROWS // KEYS
            assert sorted(self.results.rows(KEYS)) == [[key, count, 1] for key in range(KEYS)]

    def plan(self):
        lines = [line["plan"] for line in self.daemon.sql("EXPLAIN ANALYZE JOB 'j'")]
        return [line.split(None, 1)[1].split(";")[0] for line in lines if line.startswith("  Placement ")]

    def worker_nanoseconds(self):
        """By the one CPU that each may run on."""
        times = Counter()
        for task in self.workers:
            (cpu,) = os.sched_getaffinity(int(task.name))
            times[cpu] += int((task / "schedstat").read_text().split()[0])
        return times

    def read_bytes(self):
        """Once the metric has caught up."""

        def counts():
            where = ("local", "remote")
            return Counter(
                {w: self.daemon.metric("penstock_numa_read_bytes_total", **{"from": w}) for w in where}
            )

        wait_for(lambda: counts().total() >= self.least_read_bytes(), "the metric")
        return counts()

    def least_read_bytes(self):
        """A row is read by the decoder and the pipeline, and then as a key and a record."""
        return MESSAGES_PER_WINDOW * ROWS * (self.second * 48 + (self.second - 1) * 16)

    def measure(self):
        """Of three more windows: the workers' time and the open one's pages by node, and the remote share."""
        self.send_window()
        times, read = self.worker_nanoseconds(), self.read_bytes()
        for _ in range(3):
            self.send_window()
        mark = struct.pack("<q", self.value() ** 2)
        pages = Counter(node for node, sample in sample_pages(self.daemon.process.pid) if mark in sample)
        read = self.read_bytes() - read
        return self.worker_nanoseconds() - times, pages, read["remote"] / read.total()


def check_placed(job):
    """Returns the share of bytes that were read remotely."""
    planned = [f"1 worker of node {INPUT_NODE}"] * 2
    wait_for(lambda: job.send_window() or job.plan() == planned, "the plan to follow its input")
    times, pages, remote = job.measure()
    print(f"placed: worker ns {dict(times)}, pages {dict(pages)}, remote {remote:.0%}")
    assert job.plan() == planned
    assert times[INPUT_NODE] > 0.9 * times.total()
    assert set(pages) == {INPUT_NODE} and pages.total() >= 16
    assert job.daemon.metric("penstock_placement_stolen_tasks_total") == 0
    return remote


def check_unplaced(job):
    times, pages, remote = job.measure()
    print(f"placement off: worker ns {dict(times)}, pages {dict(pages)}, remote {remote:.0%}")
    assert job.plan() == ["any worker"] * 2
    assert set(times) == {0, 1}
    assert 0 < job.daemon.metric("penstock_remote_read_ratio") < 1
    return remote


def run(placement, check):
    with tempfile.TemporaryDirectory() as folder:
        job = Job(Path(folder), placement)
        try:
            assert job.daemon.metric("penstock_numa_nodes") == 2
            return check(job)
        finally:
            job.results.close()
            job.daemon.stop()


if __name__ == "__main__":
    assert run("auto", check_placed) < run("off", check_unplaced)
