"""Streams a case to a daemon with replay_rows, and follows the results out of a pipe.

The case's tables hold one window, which is sent again and again with later times. Every window must then
have the same answer, so the very run that is timed can be checked, however long it is.
"""

import fcntl
import json
import os
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from bench import BenchError, sql
from bench.answers import Answer, Digest, digest_by_window
from bench.context import Context
from bench.daemon import start_daemon
from bench.results import Figures
from bench.store import Case
from bench.tables import STATIC_TABLE
from bench.timing import run_program

Endpoint = Literal["zmq", "zmq-pull", "rdma"]
PIPE_BYTES = 1 << 20
PATIENCE_SECONDS = 30


class ResultReader:
    """Digests the rows that come out of a pipe, on a thread of its own, and notes when they came."""

    def __init__(self, descriptor: int, answer: Answer) -> None:
        self.digests: dict[int, Digest] = {}
        self.last_seen: dict[int, float] = {}  # By window, on the monotonic clock.
        self.cpu_seconds = 0.0
        self._rows = 0
        self._progress = threading.Condition()
        self.thread = threading.Thread(target=self._read, args=(descriptor, answer), daemon=True)
        self.thread.start()

    def wait_for_rows(self, rows: int) -> None:
        """Gives up once they stop coming, and leaves the complaint to the check of the answer."""
        with self._progress:
            while self._rows < rows and self._progress.wait(PATIENCE_SECONDS):
                pass

    def _read(self, descriptor: int, answer: Answer) -> None:
        row_type = answer.row_type
        buffer, filled = memoryview(bytearray(PIPE_BYTES)), 0
        while count := os.readv(descriptor, [buffer[filled:]]):
            now = time.monotonic()
            rows, rest = divmod(filled + count, row_type.itemsize)
            for window, digest in digest_by_window(np.frombuffer(buffer, row_type, rows)).items():
                self.digests[window] = self.digests.get(window, Digest()) + digest
                self.last_seen[window] = now
            buffer[:rest], filled = buffer[filled + count - rest : filled + count], rest
            with self._progress:
                self._rows += rows
                self._progress.notify()
        self.cpu_seconds = time.thread_time()


@contextmanager
def read_results(path: Path, answer: Answer) -> Iterator[ResultReader]:
    """Makes a FIFO. Leaving waits until its writers have closed it."""
    os.mkfifo(path)
    # Without a writer of our own, the pipe would read as ended until the daemon opens it.
    keeper = os.open(path, os.O_RDWR)
    descriptor = os.open(path, os.O_RDONLY)
    with suppress(PermissionError):
        fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
    reader = ResultReader(descriptor, answer)
    try:
        yield reader
    finally:
        os.close(keeper)
        reader.thread.join()
        os.close(descriptor)
        path.unlink()


@dataclass(frozen=True)
class Streamed:
    figures: Figures
    seconds_to_last_result: list[float]  # Of each window, from when the first row was due.


def window_bytes(case: Case) -> int:
    return sum(table.rows.nbytes for table in case.streams)


def replay(
    context: Context, case: Case, protocol: str, address: str, windows: int | str, paced: bool
) -> Figures:
    """`windows` may be a schedule, as replay_rows.cc describes."""
    pace = "paced" if paced else "unpaced"
    command = [context.tool("replay_rows"), protocol, address, pace, windows, context.options.message_bytes]
    for table in case.streams:
        command += [table.name, table.packed, table.rows.itemsize]
    sent: Figures = json.loads(run_program(command).stdout)
    return sent


def figures_of_replay(context: Context, case: Case, windows: int, sent: Figures, end: float) -> Figures:
    return {
        "windows": windows,
        "rows": case.rows * windows,
        "bytes": window_bytes(case) * windows,
        "message_bytes": context.options.message_bytes,
        "wall_seconds": end - sent["start"],
        "sender_cpu_seconds": sent["cpu_seconds"],
        "sender_own_cpu_seconds": sent["own_cpu_seconds"],
        "most_behind_seconds": sent["most_behind_seconds"],
    }


def job_script(case: Case, pipe: Path, durability: str = "none") -> str:
    script = sql.create_sink("sink", case.answer, sql.file_options(pipe, "packed"))
    for table in case.tables:
        options = (
            sql.file_options(table.packed, "packed")
            if table.name == STATIC_TABLE
            else sql.fed_options(durability)
        )
        script += sql.create_source(table, options, packed=True)
    return script + sql.insert("sink", case.workload.sql, case.tables[0])


def through_daemon(
    context: Context,
    case: Case,
    endpoint: Endpoint,
    windows: int,
    paced: bool,
    settings: Sequence[str] = (),
    durability: str = "none",
) -> Streamed:
    """On a fresh daemon. The clock runs from the first row until the last result."""
    if not case.answer.windows:
        raise BenchError(f"a window of {case.rows} rows gives {case.workload.name} no result to wait for")
    answer = replace(case.answer, windows=dict.fromkeys(range(windows), case.answer.windows[0]))
    pipe = context.store.folder / "pipe"
    if endpoint == "rdma":
        options = context.options
        settings = [f"endpoints.rdma={options.rdma}:0", f"rdma.slot={options.message_bytes}", *settings]
        settings.append("endpoints.insecure=true")
    with read_results(pipe, answer) as reader, start_daemon(context, *settings) as daemon:
        daemon.sql(job_script(case, pipe, durability))
        before = daemon.cpu_seconds()
        protocol = "push" if endpoint == "zmq-pull" else "acknowledged"
        sent = replay(context, case, protocol, daemon.endpoints[endpoint], windows, paced)
        reader.wait_for_rows(answer.rows)
        spent = daemon.cpu_seconds().since(before)
    answer.check(f"penstockd for {case.workload.name} over --{endpoint}", reader.digests)

    figures = figures_of_replay(context, case, windows, sent, max(reader.last_seen.values()))
    return Streamed(
        figures | spent | {"reader_cpu_seconds": reader.cpu_seconds},
        [reader.last_seen[window] - sent["start"] for window in range(windows)],
    )


def through_bare_receiver(context: Context, case: Case, windows: int) -> Figures:
    """The same messages from the same sender, discarded as they come."""
    closing_bytes = sum(table.rows.itemsize for table in case.streams)
    command = [str(context.tool("discard_rows")), str(window_bytes(case) * windows + closing_bytes)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as receiver:
        assert receiver.stdout is not None
        try:
            sent = replay(context, case, "push", receiver.stdout.readline().strip(), windows, paced=False)
            end = float(receiver.stdout.readline())
        finally:
            receiver.kill()
    return figures_of_replay(context, case, windows, sent, end)
