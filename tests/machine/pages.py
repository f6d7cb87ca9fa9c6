"""Where a process's pages are, as the kernel tells it."""

import ctypes
import os
import re
from contextlib import suppress
from pathlib import Path

SYS_MOVE_PAGES = 279


def nodes_of(pid, addresses):
    """Negative for a page that has never been touched."""
    status = (ctypes.c_int * len(addresses))()
    pages = (ctypes.c_void_p * len(addresses))(*addresses)
    count = ctypes.c_ulong(len(addresses))
    assert ctypes.CDLL(None).syscall(SYS_MOVE_PAGES, pid, count, pages, None, status, 0) == 0
    return list(status)


def sample_pages(pid):
    """The node and the first bytes of every sixteenth page of its anonymous memory."""
    addresses = []
    maps = Path(f"/proc/{pid}/maps").read_text()
    for start, end in re.findall(r"^(\w+)-(\w+) rw-p \w+ 00:00 0 *$", maps, re.M):
        addresses += range(int(start, 16), int(end, 16), 1 << 16)
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for address, node in zip(addresses, nodes_of(pid, addresses), strict=True):
            # The pool may give a page back meanwhile.
            with suppress(OSError):
                if node >= 0:
                    yield node, os.pread(memory.fileno(), 512, address)
