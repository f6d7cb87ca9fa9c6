"""A penstockd of our own on loopback, and where its CPU time goes."""

import ctypes
import http.client
import json
import re
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from bench import BenchError
from bench.context import Context
from bench.results import Figures


@dataclass(frozen=True)
class CpuSeconds:
    process: float
    workers: float
    strands: float

    def since(self, earlier: "CpuSeconds") -> Figures:
        process = self.process - earlier.process
        return {
            "cpu_seconds": process,
            "strand_seconds": self.strands - earlier.strands,
            "other_thread_seconds": max(process - (self.workers - earlier.workers), 0.0),
        }


def serial_share(figures: Figures) -> float:
    """An upper bound: strands are timed by the clock, and count twice where they run on no worker."""
    return (figures["strand_seconds"] + figures["other_thread_seconds"]) / figures["cpu_seconds"]


@dataclass(frozen=True)
class Daemon:
    pid: int
    endpoints: dict[str, str]  # By their flags' names, such as "zmq-pull".

    def sql(self, script: str) -> None:
        reply = self._request("POST", "/v1/sql", script)
        if "end" not in json.loads(reply.splitlines()[-1]):
            raise BenchError(f"the daemon answered {reply}to\n{script}")

    def cpu_seconds(self) -> CpuSeconds:
        """Call it while the daemon is idle. The process's time includes that of threads that have ended."""
        metrics = self._request("GET", "/metrics")
        strands = re.search(r"^penstock_serial_seconds_total (\S+)$", metrics, re.MULTILINE)
        if strands is None:
            raise BenchError("the daemon has no metric penstock_serial_seconds_total")
        worker_nanoseconds = 0
        for thread in Path(f"/proc/{self.pid}/task").iterdir():
            with suppress(FileNotFoundError, ProcessLookupError):  # It has just ended, so it is no worker.
                if re.fullmatch(r"worker-\d+\n", (thread / "comm").read_text()):
                    worker_nanoseconds += int((thread / "schedstat").read_text().split()[0])
        clock = ctypes.c_int()
        if worker_nanoseconds == 0 or ctypes.CDLL(None).clock_getcpuclockid(self.pid, ctypes.byref(clock)):
            raise BenchError("cannot read the CPU time of the daemon and its workers")
        return CpuSeconds(time.clock_gettime(clock.value), worker_nanoseconds / 1e9, float(strands[1]))

    def has_real_hbm(self) -> bool:
        return re.search(r'backend="(memkind|numa)"', self._request("GET", "/metrics")) is not None

    def _request(self, method: str, target: str, body: str = "") -> str:
        with closing(
            http.client.HTTPConnection(self.endpoints["http"].removeprefix("http://"))
        ) as connection:
            connection.request(method, target, body.encode() or None)
            return connection.getresponse().read().decode()


@contextmanager
def start_daemon(context: Context, *settings: str, defaults: Sequence[str] = ()) -> Iterator[Daemon]:
    """Its SQL can reach the store's files."""
    folder = context.store.folder
    shutil.rmtree(folder / "daemon", ignore_errors=True)  # Or the last one's jobs would go on.
    command = [str(context.programs / "penstockd"), "--data-dir", str(folder / "daemon")]
    command += ["--http", "127.0.0.1:0", "--zmq", "tcp://127.0.0.1:0", "--zmq-pull", "tcp://127.0.0.1:0"]
    command += context.set_flags(f"files.root={folder}", *settings, defaults=defaults)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr is not None
        log = ""
        try:
            while not log.endswith(" ready\n"):
                if not (line := process.stderr.readline()):
                    raise BenchError("penstockd did not start")
                log += line
            yield Daemon(process.pid, dict(re.findall(r"listening: (\S+) at (\S+)", log)))
        except BenchError as error:
            process.terminate()
            raise BenchError(f"{error}\nThe daemon's log:\n{log}{process.stderr.read()}") from error
        finally:
            process.terminate()
            process.communicate()
