"""Prints the figures of docs/scale-out.md. Usage: /usr/bin/python3 tests/brokers/measure_scale_out.py

Each workload reads a backlog on a Kafka of its own into a blackhole, on one daemon and then on three.
"""

import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))

import numpy as np
from harness import Daemon, penstock, set_flags, wait_for
from servers import Kafka
from split_queries import CAMPAIGNS, QUERIES
from topics import Topic

WINDOW_ROWS = 1_000_000
KEYS = 1000
RUNS = 3
# How messages are written: the options, and the rows of each stream.
FORMS = {
    "a CSV row": ({"format": "csv"}, 4 * WINDOW_ROWS),
    "1,000 packed rows": ({"format": "packed", "sink_rows__per__message": 1000}, 16 * WINDOW_ROWS),
}
COLUMNS = ["ms", "k", "event_type", "v", "user_id", "page_id", "ip"]


def table(name, workload, options):
    columns = ", ".join(f"{column} BIGINT" for column in COLUMNS[: 7 if workload == "ysb" else 4])
    return f"""CREATE TABLE {name} ({columns}, ts AS TO_TIMESTAMP_LTZ(ms, 3),
                 WATERMARK FOR ts AS ts - INTERVAL '0.1' SECOND)
               WITH ({options});"""


def fill(topic, workload, options, count, folder):
    """Returns the bytes of its messages."""
    chance = np.random.default_rng(count + len(list(folder.iterdir())))
    rows = chance.integers(0, 10**6, (count, 7 if workload == "ysb" else 4))
    rows[:, 0] = np.arange(count) * 1000 // WINDOW_ROWS
    rows[:, 1] %= WINDOW_ROWS if workload == "window_join" else KEYS
    rows[:, 2] %= 3
    rows.tofile(folder / topic.name)
    script = table(
        "saved", workload, f"'connector' = 'filesystem', 'path' = '{topic.name}', 'format' = 'packed'"
    )
    script += table("t", workload, topic.options(**options, sink_partitioner="round-robin"))
    done = penstock(
        "run",
        "-e",
        f"{script} INSERT INTO t SELECT {', '.join(COLUMNS[: rows.shape[1]])} FROM saved",
        cwd=folder,
    )
    assert done.returncode == 0, done.stderr
    (folder / topic.name).write_bytes(b"")
    digits = int(np.floor(np.log10(np.maximum(rows, 1))).sum()) + rows.size
    return rows.nbytes if options["format"] == "packed" else digits + rows.size - count


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def run(script, count, folder):
    """On so many daemons: their CPU time, the rows in and out, and the bytes that they sent each other."""
    daemons = [
        Daemon(Path(tempfile.mkdtemp(dir=folder)), set_flags("memory.limit=6GiB")) for _ in range(count)
    ]
    try:
        for daemon in daemons:
            (daemon.files / "campaigns.csv").write_text("".join(f"{ad},{ad % 100}\n" for ad in range(KEYS)))
        before = sum(cpu_seconds(daemon.process) for daemon in daemons)
        for daemon in daemons:
            daemon.sql(script)
        for daemon in daemons:
            wait_for(lambda daemon=daemon: 'job "measured" f' in daemon.log(), "the job's end", 300)
        seconds = sum(cpu_seconds(daemon.process) for daemon in daemons) - before
        jobs = [daemon.job("measured") for daemon in daemons]
        assert all((job["state"], job["late_rows"]) == ("FINISHED", 0) for job in jobs), jobs
        sent = sum(
            daemon.metric("penstock_exchange_bytes_total", direction="sent") or 0 for daemon in daemons
        )
        return seconds, [job["rows_in"] for job in jobs], sum(job["rows_out"] for job in jobs), sent
    finally:
        for daemon in daemons:
            daemon.stop()


def measure(kafka, workload, form, folder):
    (options, count), (columns, query) = FORMS[form], QUERIES[workload]
    topics = {name: Topic(kafka, 6) for name in ("ab" if workload == "window_join" else "a")}
    input_bytes = sum(fill(topic, workload, options, count, folder) for topic in topics.values())
    rows = count * len(topics)
    script = "".join(
        table(
            name,
            workload,
            topic.options(**options, scan_bounded_mode="latest-offset", properties_heartbeat_interval_ms=100),
        )
        for name, topic in topics.items()
    )
    script += f"""{CAMPAIGNS}; CREATE TABLE out ({columns}) WITH ('connector' = 'blackhole');
                  SET 'pipeline.name' = 'measured';"""
    alone, shared = [], []
    for number in range(RUNS):
        alone.append(run(f"{script} INSERT INTO out {query}", 1, folder))
        group = f"SET 'scale-out.group' = '{topics['a'].name}-{number}';"
        shared.append(run(f"{script} {group} INSERT INTO out {query}", 3, folder))
    assert len({results for _, _, results, _ in alone + shared}) == 1
    one, (three, shares, _, sent) = sorted(alone)[RUNS // 2][0], sorted(shared)[RUNS // 2]
    print(
        f"| `{workload}` | {form} | {one / rows * 1e9:.0f} | {three / rows * 1e9:.0f} "
        f"| {input_bytes / rows:.1f} "
        f"| {sent / rows:.3g} | {sent / input_bytes:.3%} | {max(shares) / rows:.0%} |",
        flush=True,
    )


def main():
    print(
        "| Workload | A message holds | CPU ns, one | CPU ns, three "
        "| Bytes in | Exchanged | Share | Busiest |"
    )
    for workload in QUERIES:
        with tempfile.TemporaryDirectory() as folder:
            kafka = Kafka(Path(folder))
            try:
                kafka.start()
                for form in FORMS:
                    measure(kafka, workload, form, Path(folder))
            finally:
                kafka.close()


if __name__ == "__main__":
    main()
