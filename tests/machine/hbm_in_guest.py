"""Runs inside a guest that has HBM nodes. test_hbm.py starts it, naming the topology and the backend."""

import os
import re
import struct
import sys
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from harness import Daemon, set_flags
from pages import sample_pages

KEYS = 16
VALUE = 0x0123_4567_89AB
BLOCK = b"".join(struct.pack("<qqq", 500, key, VALUE) for key in range(KEYS)) * 4096
BLOCK_ROWS = KEYS * 4096
SCRIPT = """
    CREATE TABLE t (ts TIMESTAMP(3), k BIGINT, v BIGINT, WATERMARK FOR ts AS ts) WITH ('format' = 'packed');
    SELECT k, COUNT(*), COUNT(DISTINCT v) FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' SECOND))
    GROUP BY window_start, window_end, k"""


def placement(pid):
    """How many sampled pages of keys, and of records, each node has.

    A partitioned run has each key thousands of times in a row, however it is encoded, and records hold VALUE.
    """
    keys, records = Counter(), Counter()
    for node, sample in sample_pages(pid):
        if struct.pack("<q", VALUE) in sample:
            records[node] += 1
        elif sample == sample[:8] * 64 and len(set(sample)) > 4:
            keys[node] += 1
    return keys, records


@contextmanager
def open_window(rows, *settings):
    """A daemon that holds so many rows in one window, whose results are checked afterwards."""
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(Path(folder), set_flags("memory.hbm.mode=require", "memory.knob=1,1", *settings))
        try:
            results = daemon.select(SCRIPT)
            blocks = rows // BLOCK_ROWS
            for _ in range(0, blocks, 8):
                assert daemon.post_rows("t", BLOCK * 8)["accepted"] == 8 * BLOCK_ROWS
            yield daemon
            daemon.post_rows("t", b"", flush=True)
            assert sorted(results.rows(KEYS)) == [[key, rows // KEYS, 1] for key in range(KEYS)]
            results.close()
        finally:
            daemon.stop()


def check_local(backend, cpus, hbm_nodes, dram_nodes):
    # Placement would gather so light a job on one node.
    with open_window(1 << 20, f"engine.cpus={cpus}", "engine.placement=off") as daemon:
        keys, records = placement(daemon.process.pid)
        print(f"{backend} on CPUs {cpus}: keys {dict(keys)}, records {dict(records)}")
        assert set(keys) == hbm_nodes
        assert keys.total() > 64  # Of 128, less those where two keys share a partition.
        assert set(records) <= dram_nodes
        assert records.total() > 64
        assert daemon.metric("penstock_hbm_used_bytes", backend=backend) >= 8 << 20
        assert f"through {backend}, on NUMA nodes {','.join(map(str, sorted(hbm_nodes)))}\n" in daemon.log()


def check_spill(cpus, hbm_node):
    meminfo = Path(f"/sys/devices/system/node/node{hbm_node}/meminfo").read_text()
    rows = 10 << 20
    assert rows * 8 > int(re.search(r"MemTotal: +(\d+)", meminfo)[1]) << 10
    with open_window(rows, f"engine.cpus={cpus}") as daemon:
        keys, records = placement(daemon.process.pid)
        print(f"a window larger than node {hbm_node}: keys {dict(keys)}, records {dict(records)}")
        assert set(keys) == {0, hbm_node}
        assert hbm_node not in records
        capacity = daemon.metric("penstock_hbm_capacity_bytes")
        assert 0.8 * capacity < daemon.metric("penstock_hbm_used_bytes") <= capacity
        assert keys[hbm_node] << 16 > 0.5 * capacity
        assert daemon.metric("penstock_hbm_spills_total") > 0
    assert "oom_kill 0\n" in Path("/proc/vmstat").read_text()


def check_cgroup():
    assert os.system("mount -t cgroup2 none /sys/fs/cgroup") == 0
    Path("/sys/fs/cgroup/cgroup.subtree_control").write_text("+memory")
    group = Path("/sys/fs/cgroup/small")
    group.mkdir()
    (group / "memory.max").write_text(str(256 << 20))
    (group / "cgroup.procs").write_text("0")
    for settings, mebibytes in [((), 192), (("memory.limit=1GiB",), 224)]:
        with open_window(1 << 19, *settings) as daemon:
            assert daemon.metric("penstock_memory_limit_bytes") == mebibytes << 20


def main(topology, backend):
    if topology == "knl":
        check_local(backend, "0-1", {1}, {0})
        check_spill("0-1", 1)
        check_cgroup()
        return
    check_local(backend, "0", {2}, {0, 1})
    check_local(backend, "0-1", {2, 3}, {0, 1})
    check_spill("0", 2)
    # memkind now finds no HBM, as where firmware understates its bandwidth, which leaves it to libnuma.
    os.environ["MEMKIND_HBW_THRESHOLD"] = str(10**9)
    check_local("numa", "1", {3}, {0, 1})


if __name__ == "__main__":
    main(*sys.argv[1:])
