"""What a second worker gives, and how much of the work no number of workers could share."""

from bench import sql
from bench.context import Context
from bench.daemon import serial_share, start_daemon
from bench.engines import penstock
from bench.markdown import Series, Target, percent, ratios, section, targets, times, values, wall_rate
from bench.results import Figures, Grid
from bench.store import Case

FORMATS = ["packed", "csv"]


def profile(context: Context, case: Case, file_format: str) -> Figures:
    """Runs the case on files in a daemon: once into a file that is checked, and then into a blackhole."""
    path = context.store.folder / "results"

    def job(sink: str) -> str:
        return "SET 'table.dml-sync' = 'true';\n" + sql.insert(sink, case.workload.sql, case.tables[0])

    with start_daemon(context) as daemon:
        daemon.sql(
            penstock.create_sources(context.store, case, file_format)
            + sql.create_sink("kept", case.answer, sql.file_options(path, "packed"))
            + sql.create_sink("gone", case.answer, sql.BLACKHOLE)
            + job("kept")
        )
        penstock.check_results(f"penstockd for {case.workload.name} on {file_format}", case, path)
        before = daemon.cpu_seconds()
        daemon.sql(job("gone"))
        return daemon.cpu_seconds().since(before)


def measure(context: Context) -> None:
    for workload in context.workloads():
        case = context.store.case(workload, context.options.shape)
        for file_format in FORMATS:
            runs = {
                variant: penstock.prepare(context, case, file_format, f"engine.threads={threads}")
                for variant, threads in {"one worker": 1, "two workers": 2}.items()
            }
            context.compare(file_format, workload.name, case.rows, runs)
            context.record(file_format, workload.name, "profile", profile(context, case, file_format))


def report(experiments: dict[str, Grid]) -> list[str]:
    blocks, goals = [], []
    for file_format, grid in experiments.items():
        one, two = values(grid, "one worker", wall_rate), values(grid, "two workers", wall_rate)
        serial = values(grid, "profile", serial_share)
        strands = values(grid, "profile", lambda f: f["strand_seconds"] / f["cpu_seconds"])
        others = values(grid, "profile", lambda f: f["other_thread_seconds"] / f["cpu_seconds"])
        blocks += section(
            f"One `{file_format}` file a table: million input rows per second of the clock, and shares of "
            "the daemon's CPU time.",
            "Workload",
            [
                Series("One worker", one),
                Series("Two workers", two),
                Series("Gain", ratios(two, one), times),
                Series("On strands", strands, percent),
                Series("On other threads", others, percent),
                Series("Serial", serial, percent),
            ],
        )
        goals += [
            Target(f"Two workers against one, `{file_format}`", ratios(two, one), mean=1.7, worst=1.7),
            Target(
                f"Serial share, `{file_format}`", serial, mean=0.01, worst=0.01, at_most=True, show=percent
            ),
        ]
    note = (
        "With one worker, the process's other threads may still use a second core. The serial share is "
        "`penstock_serial_seconds_total` plus the CPU time of every thread that is no worker. It is an "
        "upper bound: strands are timed by the clock, count twice when another thread runs them, and can "
        "run beside each other."
    )
    return [*blocks, note, *targets(goals)]
