"""StreamBox-HBM's Figure 10: the knob under a rising rate, and under delayed watermarks."""

import math
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from itertools import groupby
from statistics import fmean

from bench import BenchError, load, sql
from bench.answers import Digest
from bench.context import Context
from bench.daemon import start_daemon
from bench.markdown import percent, table
from bench.results import Figures, Grid
from bench.store import Case
from bench.suites.daemon import milliseconds, one_window
from bench.trace import Trace
from bench.workloads import WINDOW, WORKLOADS, tumble

EMULATED_BANDWIDTH = 2e9
EMULATION = [
    "memory.hbm.mode=emulate",
    "memory.hbm.capacity=32MiB",
    f"memory.dram.bandwidth={EMULATED_BANDWIDTH:.0f}",
]
BASE_PERCENT, TOP_PERCENT, TOP_LAG_SECONDS = 20, 80, 5
SCANNED_SHARE_OF_BANDWIDTH = 0.65
MOST_SCANS = 40
POINTS_A_SECOND = 10
RISING_RATE, DELAYED_WATERMARKS = "Rising rate", "Delayed watermarks"


@dataclass(frozen=True)
class Scenario:
    """For each window, the percentage of --window-rows and the watermark's lag in seconds."""

    name: str
    ramp: list[tuple[int, int]]

    @property
    def windows(self) -> list[tuple[int, int]]:
        """After the ramp the load is as at its start, but for jobs that do nothing but read DRAM."""
        return self.ramp + [(BASE_PERCENT, 0)] * math.ceil(len(self.ramp) / 2)


def scenarios(seconds: int) -> list[Scenario]:
    progress = [min(max(1.5 * second / seconds - 0.2, 0), 1) for second in range(seconds)]
    rise = TOP_PERCENT - BASE_PERCENT
    return [
        Scenario(RISING_RATE, [(BASE_PERCENT + round(rise * part), 0) for part in progress]),
        Scenario(DELAYED_WATERMARKS, [(BASE_PERCENT, round(TOP_LAG_SECONDS * part)) for part in progress]),
    ]


def scans(case: Case) -> str:
    bytes_each = load.window_bytes(case) * BASE_PERCENT / 100
    count = min(math.ceil(SCANNED_SHARE_OF_BANDWIDTH * EMULATED_BANDWIDTH / bytes_each), MOST_SCANS)
    scan = f"INSERT INTO nowhere SELECT MAX(ms) FROM {tumble(case.streams[0].name)} GROUP BY {WINDOW};"
    return sql.create("nowhere", ["x BIGINT"], sql.BLACKHOLE) + scan * count


def play(
    context: Context, case: Case, scenario: Scenario, defaults: list[str], setting: str, paced: bool
) -> dict[int, Digest]:
    """A run that is not paced is good only for its results."""
    pipe = context.store.folder / "pipe"
    schedule = ",".join(f"{share}:{lag}" for share, lag in scenario.windows)
    with (
        load.read_results(pipe, case.answer) as reader,
        start_daemon(context, setting, defaults=defaults) as daemon,
    ):
        daemon.sql(load.job_script(case, pipe))
        with ThreadPoolExecutor(1) as sender:
            sending = sender.submit(
                load.replay, context, case, "acknowledged", daemon.endpoints["zmq"], schedule, paced
            )
            if paced and wait([sending], len(scenario.ramp)).not_done:
                daemon.sql(scans(case))
            sending.result()
    return reader.digests


def summary(trace: Trace, places: list[int]) -> Figures:
    samples = [trace.samples[place] for place in places]
    before, last = trace.samples[max(places[0] - 1, 0)], samples[-1]
    on_dram, on_hbm = (last[name] - before[name] for name in ("dram_kpa_allocations", "hbm_kpa_allocations"))
    return {
        "k_low": fmean(sample["k_low"] for sample in samples),
        "k_high": fmean(sample["k_high"] for sample in samples),
        "hbm_share": max(sample["hbm_used_bytes"] for sample in samples) / last["hbm_capacity_bytes"],
        "bandwidth_share": fmean(sample["dram_bytes_per_second"] for sample in samples)
        / last["dram_limit_bytes_per_second"],
        "bandwidth_scarce": fmean(trace.zones[place] == "bandwidth_scarce" for place in places),
        "paused": fmean(sample["ingress_paused"] for sample in samples),
        "delay_seconds": max(sample["output_delay_seconds"] for sample in samples),
        "dram_kpas": on_dram,
        "kpas": on_dram + on_hbm,
    }


def record(context: Context, scenario: Scenario, trace: Trace) -> None:
    start = next((sample["seconds"] for sample in trace.samples if sample["dram_bytes_per_second"] > 0), 0)
    seconds = [sample["seconds"] - start for sample in trace.samples]
    during = [place for place, second in enumerate(seconds) if 0 <= second < len(scenario.windows)]
    for point, places in groupby(during, lambda place: int(seconds[place] * POINTS_A_SECOND)):
        share, lag = scenario.windows[point // POINTS_A_SECOND]
        given = {"rows_a_second": context.options.window_rows * share / 100, "lag_seconds": lag}
        given["scanning"] = float(point >= len(scenario.ramp) * POINTS_A_SECOND)
        figures = summary(trace, list(places)) | given
        context.record(scenario.name, f"{point / POINTS_A_SECOND}", "point", figures, aloud=False)

    top, end = len(scenario.ramp), len(scenario.windows)
    labels = (
        f"HBM is {trace.backend}, of {trace.most('hbm_capacity_bytes') / 2**20:.0f} MiB. DRAM traffic is "
    )
    labels += (
        f"{trace.dram_source}, against a limit of {trace.most('dram_limit_bytes_per_second') / 1e9:.3g} GB/s"
    )
    phases = {
        "at first": (0, 0.15 * top),
        "at the top": (0.8 * top, top),
        "DRAM-bound jobs": ((top + end) / 2, end),
    }
    for phase, (first, last) in phases.items():
        if inside := [place for place in during if first <= seconds[place] < last]:
            context.record("phases", f"{scenario.name}: {phase}", labels, summary(trace, inside))


def measure(context: Context) -> None:
    # The paper has top-K here. Ours keeps only the K rows of each key, which would never fill HBM.
    case = one_window(context, WORKLOADS["median_per_key"], context.options.window_rows)
    with start_daemon(context) as daemon:
        defaults = [] if daemon.has_real_hbm() else EMULATION
    path = context.store.folder / "trace.csv"
    for scenario in scenarios(context.options.paced_windows):
        hybrid = play(context, case, scenario, defaults, f"memory.trace={path}", paced=True)
        trace = Trace(path)
        if trace.backend == "none":
            raise BenchError("the suite knob needs HBM, real or emulated")
        if trace.most("hbm_used_bytes") > trace.most("hbm_capacity_bytes"):
            raise BenchError(f"{scenario.name}: the HBM pool was exceeded")
        alone = play(context, case, scenario, defaults, "memory.hbm.mode=off", paced=False)
        if len(hybrid) != len(scenario.windows) or hybrid != alone:
            raise BenchError(f"{scenario.name}: the results are not those of a run on DRAM alone")
        record(context, scenario, trace)


def report(experiments: dict[str, Grid]) -> list[str]:
    phases = [(phase, *next(iter(variants.items()))) for phase, variants in experiments["phases"].items()]
    header = ["Phase", "k_low", "k_high", "KPAs in DRAM", "HBM, at most", "DRAM bandwidth"]
    header += ["Bandwidth the scarcer", "Input paused", "Longest delay"]
    rows = [
        [
            phase,
            f"{found['k_low']:.2f}",
            f"{found['k_high']:.2f}",
            percent(found["dram_kpas"] / max(found["kpas"], 1)),
        ]
        + [percent(found[name]) for name in ("hbm_share", "bandwidth_share", "bandwidth_scarce", "paused")]
        + [milliseconds(found["delay_seconds"])]
        for phase, _, found in phases
    ]
    return [
        f"Figure 10, on `median_per_key` over `--zmq`. {phases[0][1]}. "
        "The results equal those of a run on DRAM alone.",
        table(header, rows),
    ]
