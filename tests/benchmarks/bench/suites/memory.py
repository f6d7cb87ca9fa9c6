"""Whether memory follows the open windows, and a mergeable aggregate only their keys."""

from dataclasses import replace

from bench.context import Context, figures_of
from bench.engines import penstock
from bench.markdown import Series, Target, peak_mib, ratios, section, targets, times, values, whole
from bench.results import Grid
from bench.store import Case
from bench.timing import best_in_turns
from bench.workloads import WORKLOADS

# One of each kind of state.
DEFAULT_WORKLOADS = ["sum_per_key", "topk_per_key", "median_per_key", "window_join"]
MERGEABLE = ["sum_per_key", "avg_all"]
# What "the same" and "ten times" allow for noise.
TOLERANCE = 1.2


def compare(context: Context, experiment: str, name: str, pair: list[Case], *settings: str) -> None:
    cases = dict(zip(["small", "large"], pair, strict=True))
    runs = {size: penstock.prepare(context, case, "packed", *settings) for size, case in cases.items()}
    for size, timing in best_in_turns(runs, context.options.runs).items():
        window = {"window_rows": cases[size].tables[0].shape.window_rows}
        context.record(experiment, name, size, figures_of(timing, cases[size].rows) | window)


def measure(context: Context) -> None:
    shape = context.options.shape
    window_rows = shape.rows // 20
    lengths = [replace(shape, rows=windows * window_rows, window_rows=window_rows) for windows in (4, 40)]
    for workload in context.workloads(DEFAULT_WORKLOADS):
        compare(context, "streams", workload.name, context.store.cases(workload, lengths))

    # Both have at least two windows, since two are open at once where they meet.
    widths = [replace(shape, window_rows=rows) for rows in (window_rows, 10 * window_rows)]
    for name in MERGEABLE:
        for grouping in ("auto", "sort"):
            pair = context.store.cases(WORKLOADS[name], widths)
            compare(context, "windows", f"{name}, {grouping}", pair, f"engine.grouping={grouping}")


def growth(grid: Grid, figure: str) -> dict[str, float]:
    return ratios(*(values(grid, size, lambda figures: figures[figure]) for size in ("large", "small")))


def report(experiments: dict[str, Grid]) -> list[str]:
    streams, windows = experiments.get("streams", {}), experiments.get("windows", {})

    def peaks(grid: Grid) -> list[Series]:
        return [
            Series("Peak, MiB", values(grid, "small", peak_mib), whole),
            Series("With ten times", values(grid, "large", peak_mib), whole),
            Series("Growth", growth(grid, "peak_bytes"), times),
        ]

    return [
        *section(
            "A `packed` stream of 4 windows, and one of 40 such windows. Times include the process's start.",
            "Workload",
            [
                Series("Rows", values(streams, "small", lambda figures: figures["rows"]), whole),
                Series("CPU, s", values(streams, "small", lambda figures: figures["cpu_seconds"])),
                Series("With ten times", values(streams, "large", lambda figures: figures["cpu_seconds"])),
                Series("Growth", growth(streams, "cpu_seconds"), times),
                *peaks(streams),
            ],
        ),
        *section(
            "Mergeable aggregates with ten times the rows in each window, by `engine.grouping`.",
            "Workload",
            [
                Series("Rows a window", values(windows, "small", lambda f: f["window_rows"]), whole),
                *peaks(windows),
            ],
        ),
        *targets(
            Target(title, growth(grid, figure), worst=ideal * TOLERANCE, at_most=True)
            for title, grid, figure, ideal in [
                ("CPU time with ten times the rows", streams, "cpu_seconds", 10),
                ("Peak with ten times the rows", streams, "peak_bytes", 1),
                ("A mergeable aggregate's peak with ten times the rows a window", windows, "peak_bytes", 1),
            ]
        ),
        f"The targets are ten times the time and the same peak, with {TOLERANCE - 1:.0%} allowed for noise.",
    ]
