"""kill -9 at random moments changes no file sink. PENSTOCK_CRASH_ROUNDS sets the number of seeds."""

import os
import random
import subprocess
import time

import every_operator
import pytest
from harness import BIN, TIMEOUT, Daemon, set_flags, wait_for

ROUNDS = int(os.environ.get("PENSTOCK_CRASH_ROUNDS", "20"))
ROWS = 6000
INPUTS = 2  # Rounds share their rows, and so their uninterrupted runs.


def any_settings(generator):
    return set_flags(
        f"engine.threads={generator.choice([1, 2, 4])}",
        f"engine.bundle_rows={generator.choice([70, 1000, 65536])}",
        f"engine.grouping={generator.choice(['auto', 'auto', 'sort'])}",
        f"data.checkpoint_interval={generator.choice([30, 150, 600, 5000])}ms",
        f"data.segment_size={generator.choice(['4KiB', '64KiB', '64MiB'])}",
    )


def send(daemon, table, path, rate):
    to = daemon.zmq if table == "a" else daemon.url
    command = [BIN / "penstock", "send", "--to", to, "--table", table, "--flush", path]
    command += ["--rate", str(rate)] if rate else []
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def interrupt(daemon, generator):
    time.sleep(generator.uniform(0, 0.35))
    daemon.stop() if generator.random() < 0.15 else daemon.kill()
    while generator.random() < 0.3:
        daemon.launch(*any_settings(generator))
        time.sleep(generator.uniform(0, 0.15))
        daemon.kill()
    daemon.start(*any_settings(generator))


def run(folder, input_seed, generator=None):
    """The sinks' lines, and the jobs' counts."""
    data = random.Random(input_seed)
    every_operator.write_files(folder / "data" / "files", data, ROWS)
    for table in "ab":
        (folder / table).write_text("".join(every_operator.rows(data, ROWS)))
    daemon = Daemon(folder, any_settings(generator) if generator else [], lasting=True)
    senders = []
    try:
        daemon.sql(every_operator.script(generated_rows=1000))
        rates = [generator.choice([5000, 10_000, 30_000]) if generator else None for _ in "ab"]
        senders = [send(daemon, table, folder / table, rate) for table, rate in zip("ab", rates, strict=True)]
        for _ in range(generator.randint(1, 3) if generator else 0):
            interrupt(daemon, generator)
        for sender in senders:
            assert sender.communicate(timeout=TIMEOUT)[0] == f"accepted {ROWS}, rejected 0, unread 0\n"
        if generator and generator.random() < 0.5:
            interrupt(daemon, generator)

        for name in every_operator.BOUNDED:
            wait_for(lambda name=name: daemon.job(name)["state"] != "RUNNING", name)
        for name in ("file_and_table", "shared-3"):
            wait_for(
                lambda name=name: daemon.job(name)["rows_in"] == ROWS * (1 if name == "shared-3" else 2), name
            )
        names = [job["name"] for job in daemon.sql("SHOW JOBS")]
        daemon.sql("".join(f"STOP JOB '{name}' WITH DRAIN;" for name in names))
        jobs = daemon.sql("".join(f"DESCRIBE JOB '{name}';" for name in names))
        counts = {
            job["name"]: (job["error"], job["rows_in"], job["rows_out"], job["late_rows"]) for job in jobs
        }
        daemon.stop()
    finally:
        for process in (daemon.process, *senders):
            process.kill()
            process.wait()
    return every_operator.results(daemon.files), counts


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    runs = [run(tmp_path_factory.mktemp("uninterrupted"), seed) for seed in range(INPUTS)]
    for sinks, counts in runs:
        assert all(sinks.values()) and all(error is None for error, *_ in counts.values())
        assert counts["tumble"][-1] > 0, "some rows should be late"
    return runs


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_crashes_change_no_sink(uninterrupted, tmp_path, seed):
    wanted_sinks, wanted_counts = uninterrupted[seed % INPUTS]
    sinks, counts = run(tmp_path, seed % INPUTS, random.Random(seed))
    assert [name for name, lines in wanted_sinks.items() if sinks[name] != lines] == []
    assert counts == wanted_counts
