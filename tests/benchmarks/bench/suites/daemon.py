"""Rows through penstockd over ZeroMQ: how many it takes, and how soon results come out."""

import math
import statistics
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import itemgetter

import numpy as np

from bench import load
from bench.context import Context
from bench.daemon import serial_share
from bench.markdown import Series, Target, number, percent, section, targets, values, wall_rate, whole
from bench.results import Figures, Grid
from bench.store import Case
from bench.tables import DISORDER_MS, EPOCH_MS
from bench.workloads import WORKLOADS, Workload

LOAD = 0.8
TRIAL_WINDOWS = 2
LEAST_WINDOWS = 3
BARE = "bare receiver"


def one_window(context: Context, workload: Workload, rows: int) -> Case:
    return context.store.case(workload, replace(context.options.shape, rows=rows, window_rows=rows))


def unpaced(context: Context, case: Case, endpoint: load.Endpoint, windows: int) -> Figures:
    return load.through_daemon(context, case, endpoint, windows, paced=False).figures


def windows_to_fill(context: Context, trial: Figures) -> int:
    """As many as take --load-seconds at the pace of `trial`."""
    return max(round(context.options.load_seconds * trial["windows"] / trial["wall_seconds"]), LEAST_WINDOWS)


def measure_intake(context: Context) -> None:
    case = one_window(context, WORKLOADS["avg_all"], context.options.window_rows)
    windows = windows_to_fill(context, unpaced(context, case, "zmq", TRIAL_WINDOWS))
    receivers: dict[str, Callable[[int], Figures]] = {
        BARE: partial(load.through_bare_receiver, context, case),
        "--zmq": partial(unpaced, context, case, "zmq"),
        "--zmq-pull": partial(unpaced, context, case, "zmq-pull"),
    }
    turns = [{name: run(windows) for name, run in receivers.items()} for _ in range(context.options.runs)]
    for name in receivers:
        context.record("intake", name, "avg_all", max((turn[name] for turn in turns), key=wall_rate))


def closing_seconds(case: Case) -> float:
    """How long after a window's end the row is due that lets it close. It must come in every stream."""
    # A window closes once the watermark reaches its last millisecond.
    closing_ms = EPOCH_MS + DISORDER_MS - 1
    return max(int(np.argmax(table.rows["ms"] >= closing_ms)) / len(table.rows) for table in case.streams)


def measure_delay(context: Context, workload: Workload) -> None:
    case = one_window(context, workload, context.options.window_rows)
    top = unpaced(
        context, case, "zmq", windows_to_fill(context, unpaced(context, case, "zmq", TRIAL_WINDOWS))
    )
    context.record("load", workload.name, "top", top)

    # A window is a second long, so pacing event time to the clock makes its rows the rate.
    case = one_window(
        context, workload, math.ceil(LOAD * top["rows"] / top["wall_seconds"] / len(case.streams))
    )
    # One more window keeps the load up while the last that counts is closing.
    windows = context.options.paced_windows
    paced = load.through_daemon(context, case, "zmq", windows + 1, paced=True)
    closing = closing_seconds(case)
    delays = sorted(
        paced.seconds_to_last_result[window] - (window + 1 + closing) for window in range(windows)
    )
    summary = {
        "delays": windows,
        "median_delay_seconds": statistics.median(delays),
        "p99_delay_seconds": delays[math.ceil(windows * 99 / 100) - 1],
    }
    context.record("load", workload.name, "paced", paced.figures | summary)


def measure(context: Context) -> None:
    if WORKLOADS["avg_all"] in context.workloads():
        measure_intake(context)
    for workload in context.workloads():
        measure_delay(context, workload)


def cores(*figures: str) -> Callable[[Figures], float]:
    return lambda found: sum(found.get(name, 0) for name in figures) / found["wall_seconds"]


def milliseconds(seconds: float) -> str:
    return f"{number(seconds * 1000)} ms"


def report(experiments: dict[str, Grid]) -> list[str]:
    intake, grid = experiments.get("intake", {}), experiments.get("load", {})
    speeds = values(intake, "avg_all", lambda figures: figures["bytes"] / figures["wall_seconds"] / 1e6)
    shares = {name: speed / speeds[BARE] for name, speed in speeds.items() if name != BARE}
    p99 = values(grid, "paced", itemgetter("p99_delay_seconds"))
    generator = cores("sender_cpu_seconds", "reader_cpu_seconds")
    return [
        *section(
            "`avg_all` on `packed` rows over loopback TCP, with `'durability' = 'none'`, beside a PULL "
            "socket that discards the same messages. The sender shares the machine's cores.",
            "Receiver",
            [
                Series("Bytes a message", values(intake, "avg_all", itemgetter("message_bytes")), whole),
                Series("MB/s", speeds),
                Series("Of the bare receiver's", shares, percent),
                Series("Sender, cores", values(intake, "avg_all", cores("sender_cpu_seconds"))),
                Series(
                    "Without ZeroMQ's threads", values(intake, "avg_all", cores("sender_own_cpu_seconds"))
                ),
            ],
        ),
        *section(
            "Top rates over `--zmq`, from the first row sent until the last result is read from a pipe. The "
            "load generator is the sender and that reader. The serial share is as in the suite `scaling`, "
            "and includes ZeroMQ's threads.",
            "Workload",
            [
                Series("Million rows/s", values(grid, "top", wall_rate)),
                Series("Windows", values(grid, "top", itemgetter("windows")), whole),
                Series("Daemon, cores", values(grid, "top", cores("cpu_seconds"))),
                Series("Load generator, cores", values(grid, "top", generator)),
                Series("Serial share", values(grid, "top", serial_share), percent),
            ],
        ),
        *section(
            f"Output delay at {LOAD:.0%} of the top rate, with event time paced to the clock, so that a "
            "window holds a second's rows. It runs from when the row that lets a window close was due to be "
            "sent until the window's last result is read, so it includes any time that the sender was "
            "behind. The 99th percentile is by nearest rank: of fewer than 100 windows, it is the slowest.",
            "Workload",
            [
                Series("Million rows/s", values(grid, "paced", lambda f: f["rows"] / f["windows"] / 1e6)),
                Series("Windows", values(grid, "paced", itemgetter("delays")), whole),
                Series("Median", values(grid, "paced", itemgetter("median_delay_seconds")), milliseconds),
                Series("99th percentile", p99, milliseconds),
                Series(
                    "Sender behind, at most",
                    values(grid, "paced", itemgetter("most_behind_seconds")),
                    milliseconds,
                ),
                Series("Load generator, cores", values(grid, "paced", generator)),
            ],
        ),
        *targets(
            [
                Target("Bytes per second against the bare receiver", shares, worst=0.7, show=percent),
                Target("99th-percentile output delay", p99, worst=1, at_most=True, show=milliseconds),
            ]
        ),
    ]
