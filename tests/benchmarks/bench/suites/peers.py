"""The ten workloads on the same rows in every engine."""

from dataclasses import replace

from bench import engines
from bench.context import Context, figures_of
from bench.engines import flink
from bench.markdown import (
    Series,
    Target,
    best,
    peak_mib,
    ratios,
    section,
    targets,
    times,
    values,
    wall_rate,
    whole,
)
from bench.results import Grid
from bench.timing import ENOUGH_SECONDS

TITLES = {
    "duckdb-csv": "DuckDB, CSV",
    "polars-csv": "Polars, CSV",
    "penstock-csv": "Penstock, CSV",
    "penstock-json": "Penstock, JSON",
    "duckdb-mem": "DuckDB, in memory",
    "polars-mem": "Polars, in memory",
    "penstock-packed": "Penstock, packed",
    "penstock-sort": "Penstock, packed, sort",
}
CSV_PEERS = ["duckdb-csv", "polars-csv"]
MEMORY_PEERS = ["duckdb-mem", "polars-mem"]
# With as many keys as rows, Flink's join would outgrow its 8 GB heap.
FLINK_JOIN_DIVISOR = 5


def measure(context: Context) -> None:
    options = context.options
    chosen = [engine for engine in options.engines if engine in TITLES]
    for workload in context.workloads() if chosen else []:
        case = context.store.case(workload, options.shape)
        context.compare(
            "rates", workload.name, case.rows, {e: engines.prepare(context, case, e) for e in chosen}
        )
    # Flink gets fewer rows, so Penstock is timed on those too.
    for workload in context.workloads() if "flink-csv" in options.engines else []:
        rows = options.flink_rows // (FLINK_JOIN_DIVISOR if workload.name == "window_join" else 1)
        case = context.store.case(
            workload, replace(options.shape, rows=rows, window_rows=min(rows, options.window_rows))
        )
        context.compare(
            "flink", workload.name, case.rows, {"penstock": engines.prepare(context, case, "penstock-csv")}
        )
        context.record(
            "flink", workload.name, "flink", figures_of(flink.measure(context.store, case), case.rows)
        )


def report(experiments: dict[str, Grid]) -> list[str]:
    grid, beside_flink = experiments.get("rates", {}), experiments.get("flink", {})
    over_flink = ratios(values(beside_flink, "penstock"), values(beside_flink, "flink"))
    csv = ratios(values(grid, "penstock-csv"), best(grid, CSV_PEERS))
    packed = ratios(values(grid, "penstock-packed"), best(grid, MEMORY_PEERS))
    sort = ratios(values(grid, "penstock-sort"), best(grid, MEMORY_PEERS))
    return [
        *section(
            "Million input rows per CPU-second. Penstock is timed as a whole process. The engines take "
            f"turns, and one that has run for {ENOUGH_SECONDS} s gets no further turn.",
            "Workload",
            [Series(title, values(grid, engine)) for engine, title in TITLES.items()],
            means=True,
        ),
        *section(
            "The same beside Flink, on one CSV script. Flink is timed warm, with parallelism 1, heap state "
            "and no checkpoints. Its `ysb` skips the join, and its answers are not checked.",
            "Workload",
            [
                Series("Rows", values(beside_flink, "flink", lambda figures: figures["rows"]), whole),
                Series("Flink", values(beside_flink, "flink")),
                Series("Penstock", values(beside_flink, "penstock")),
                Series("Lead", over_flink, times),
            ],
            means=True,
        ),
        *section(
            "Penstock's lead over the faster of the batch engines above: on the same CSV file, and from a "
            "`packed` file against tables already in their memory.",
            "Workload",
            [Series("CSV", csv, times), Series("packed", packed, times), Series("packed, sort", sort, times)],
        ),
        *targets(
            [
                Target("CSV against Flink", over_flink, mean=30, worst=15),
                Target("CSV against the faster peer", csv, mean=2.5, worst=1.5),
                Target("`packed` against the faster peer in memory", packed, mean=3, worst=1.5),
                Target("The same with `engine.grouping=sort`", sort, mean=1.5),
            ]
        ),
        *section(
            "Million input rows per second of the clock.",
            "Workload",
            [Series(title, values(grid, engine, wall_rate)) for engine, title in TITLES.items()],
            means=True,
        ),
        *section(
            "Peak resident memory in MiB, the greatest of the runs.",
            "Workload",
            [
                Series(title, values(grid, e, peak_mib), whole)
                for e, title in TITLES.items()
                if "penstock" in e
            ],
        ),
    ]
