"""Runs the real programs on loopback. The fixtures in daemon_fixtures.py are the usual way in."""

import http.client
import itertools
import json
import os
import random
import re
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("PENSTOCK_BIN", ROOT / "build" / "bin")).resolve()
TIMEOUT = int(os.environ.get("PENSTOCK_TIMEOUT", "30"))  # Seconds. Only a failing test waits this long.

T = TypeVar("T")
Json = dict[str, Any]


def wait_for(condition: Callable[[], T], what: str = "a condition", seconds: int = TIMEOUT) -> T:
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.005)
    return value


def lines_of(path: Path, count: int) -> list[str]:
    """Once it has at least so many."""
    wait_for(lambda: path.exists() and path.read_text().count("\n") >= count, f"{count} lines in {path.name}")
    return path.read_text().splitlines()


def own_ports() -> Iterator[int]:
    """In turn, and apart from other workers', since one that is free may be about to be used again."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    ports = range(20_000 + worker % workers, 30_000, workers)
    return itertools.islice(itertools.cycle(ports), random.randrange(len(ports)), None)


PORTS = own_ports()


def lasting_address() -> str:
    """A free one for a daemon that restarts. Its port is below those that the kernel hands out meanwhile."""
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", next(PORTS)))
            return f"127.0.0.1:{probe.getsockname()[1]}"


def set_flags(*settings: str) -> list[str]:
    return [word for setting in settings for word in ("--set", setting)]


def penstock(
    *arguments: object, stdin: str | bytes = "", cwd: Path | None = None
) -> subprocess.CompletedProcess[str]:
    """Runs `penstock` to its end. Its output is decoded, with line ends left as they are."""
    command = [str(BIN / "penstock"), *map(str, arguments)]
    data = stdin.encode() if isinstance(stdin, str) else stdin
    done = subprocess.run(command, input=data, capture_output=True, cwd=cwd, timeout=TIMEOUT, check=False)
    return subprocess.CompletedProcess(command, done.returncode, done.stdout.decode(), done.stderr.decode())


class Stream:
    """The reply to a script, read a line at a time. It is returned once `schema` has come."""

    def __init__(self, daemon: "Daemon", script: str) -> None:
        self.connection = daemon.connect()
        self.connection.request("POST", "/v1/sql", script.encode())
        self.response = self.connection.getresponse()
        assert self.response.status == 200, self.response.read()
        self.notices: list[str] = []
        self.schema = self.next()["schema"]

    def next(self) -> Json:
        """The next line that is no heartbeat or notice. Notices collect in `notices`."""
        deadline = time.monotonic() + TIMEOUT
        while True:
            assert time.monotonic() < deadline, "timed out waiting for a result"
            line = json.loads(self.response.readline())
            if "notice" in line:
                self.notices.append(line["notice"])
            elif "heartbeat" not in line:
                return line

    def rows(self, count: int) -> list[list[Any]]:
        """The values of the next `count` rows."""
        return [list(self.next()["row"].values()) for _ in range(count)]

    def rest(self) -> tuple[list[list[Any]], Json]:
        """The remaining rows, and the `end` or `error` line after them."""
        rows = []
        while "row" in (line := self.next()):
            rows.append(list(line["row"].values()))
        return rows, line

    def close(self) -> None:
        self.response.close()
        self.connection.close()


class Daemon:
    """A penstockd on ports of its own: `url`, `zmq` and `zmq_pull`. SQL reads and writes in `files`."""

    def __init__(
        self,
        folder: Path,
        arguments: Sequence[object] = (),
        bandwidth: str | None = "10GB/s",
        wrapper: Sequence[str] = (),
        lasting: bool = False,
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.data = folder / "data"
        self.files = self.data / "files"
        self.log_path = folder / "penstockd.log"
        self.streams: list[Stream] = []
        command = [*wrapper, BIN / "penstockd", "--data-dir", self.data, "--zmq-pull", "tcp://127.0.0.1:0"]
        http_address, zmq_address = (lasting_address() if lasting else "127.0.0.1:0" for _ in range(2))
        command += ["--http", http_address, "--zmq", f"tcp://{zmq_address}"]
        if bandwidth:  # Measuring it takes time.
            command += ["--set", f"memory.dram.bandwidth={bandwidth}"]
        self.command = list(map(str, [*command, *arguments]))
        self.start()

    def launch(self, *arguments: str) -> None:
        """Does not wait. The log starts afresh."""
        with self.log_path.open("wb") as log:
            self.process = subprocess.Popen([*self.command, *arguments], stderr=log, cwd=self.folder)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def start(self, *arguments: str) -> None:
        """Also after `kill` or `stop`, on the same data and with further arguments."""
        self.launch(*arguments)
        try:
            wait_for(lambda: "ready" in self.log().split() or self.process.poll() is not None, "the daemon")
            assert self.process.poll() is None, self.log()
        except BaseException:
            self.process.kill()
            raise
        bound = dict(re.findall(r"listening: (\S+) at (\S+)", self.log()))
        self.url, self.zmq, self.zmq_pull = bound["http"], bound["zmq"], bound["zmq-pull"]
        self.rdma = bound.get("rdma")
        self.port = int(self.url.rpartition(":")[2])

    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def stop(self, signal_number: int = signal.SIGTERM) -> None:
        """Asserts a clean exit. It may be called again."""
        self.process.send_signal(signal_number)
        try:
            assert self.process.wait(TIMEOUT) == 0, self.log()
        finally:
            self.process.kill()

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT)

    def request(
        self, method: str, target: str, body: str | bytes | Iterator[bytes] | None = None
    ) -> tuple[int, str]:
        connection = self.connect()
        try:
            connection.request(method, target, body.encode() if isinstance(body, str) else body)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def lines(self, script: str) -> list[Json]:
        """Every line of the reply to a script that ends by itself."""
        status, body = self.request("POST", "/v1/sql", script)
        assert status == 200, body
        return [json.loads(line) for line in body.split("\n")[:-1]]

    def sql(self, script: str) -> list[Json]:
        """Runs a script that must succeed, and returns its rows, each by column name."""
        lines = self.lines(script)
        assert "end" in lines[-1], lines[-1]
        return [line["row"] for line in lines if "row" in line]

    def refusal(self, script: str) -> Json:
        """The error of a script that must be refused."""
        status, body = self.request("POST", "/v1/sql", script)
        assert status == 400, body
        return json.loads(body)["error"]

    def select(self, script: str) -> Stream:
        """Starts a script that ends in a SELECT, which is receiving when this returns."""
        self.streams.append(Stream(self, script))
        return self.streams[-1]

    def post_rows(self, table: str, rows: str | bytes, **parameters: object) -> Json:
        """Takes `producer="p"`, `flush=True` and `goodbye=True`, and returns the counts."""
        query = urlencode({key: "true" if value is True else value for key, value in parameters.items()})
        status, body = self.request("POST", f"/v1/tables/{quote(table, safe='')}/rows?{query}", rows)
        assert status == 200, body
        return json.loads(body)

    def job(self, name: str) -> Json:
        """The one row of DESCRIBE JOB."""
        return self.sql(f"DESCRIBE JOB '{name}'")[0]

    def await_checkpoint(self, change: Callable[[], object]) -> None:
        """Of its only job, after `change`. One that was already under way counts."""
        (path,) = self.data.glob("jobs/*.job")
        before = path.read_bytes()
        change()
        wait_for(lambda: path.read_bytes() != before, "a checkpoint")

    def metric(self, name: str, **labels: str) -> float | None:
        """The sum of the samples that have these labels, or None if there is none."""
        samples = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", self.request("GET", "/metrics")[1], re.MULTILINE)
        wanted = [f'{key}="{value}"' for key, value in labels.items()]
        values = [float(value) for found, value in samples if all(label in found for label in wanted)]
        return sum(values) if values else None
