"""Fixtures of the end-to-end tests. PENSTOCK_BIN names the folder of the programs (default build/bin)."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any

import pytest
from harness import Daemon


@pytest.fixture
def start_daemon(tmp_path: Path) -> Iterator[Callable[..., Daemon]]:
    """Starts daemons with extra arguments, such as "--set", "memory.limit=64MiB". Each must exit cleanly."""
    numbers = count(1)

    def finish(daemon: Daemon) -> None:
        for stream in daemon.streams:
            stream.close()
        daemon.stop()

    with ExitStack() as started:

        def start(*arguments: object, **options: Any) -> Daemon:
            daemon = Daemon(tmp_path / f"daemon{next(numbers)}", arguments, **options)
            started.callback(finish, daemon)
            return daemon

        yield start


@pytest.fixture
def daemon(start_daemon: Callable[..., Daemon]) -> Daemon:
    return start_daemon()
