"""Finds and runs the programs of others that some tests need, such as Prometheus and Chromium."""

import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from harness import wait_for


def find_program(name: str) -> str:
    """Its path. Without it the test is skipped, or fails under PENSTOCK_REQUIRE_TOOLS=1."""
    if path := shutil.which(name):
        return path
    if os.environ.get("PENSTOCK_REQUIRE_TOOLS") == "1":
        pytest.fail(f"{name} is not on the PATH, and PENSTOCK_REQUIRE_TOOLS is set")
    pytest.skip(f"{name} is not on the PATH")


@contextmanager
def serving(command: Sequence[object], folder: Path, port_pattern: str) -> Iterator[int]:
    """Runs a server, and gives the port that it prints. Whatever it has started ends with it."""
    log_path = folder / "server.log"
    with log_path.open("wb") as log:
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=log,
            stderr=log,
            env={**os.environ, "HOME": str(folder)},
            start_new_session=True,
        )

    def announcement() -> re.Match[str] | None:
        assert process.poll() is None, log_path.read_text()
        return re.search(port_pattern, log_path.read_text(), re.DOTALL)

    try:
        yield int(wait_for(announcement, f"{command[0]} to listen")[1])
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
