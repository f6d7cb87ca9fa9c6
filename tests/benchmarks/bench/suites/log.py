"""What it costs to acknowledge rows only once they are on disk, with the checkpoints that go with that."""

from bench import load
from bench.context import Context
from bench.markdown import Series, Target, cpu_rate, percent, ratios, section, targets, values, wall_rate
from bench.results import Grid
from bench.suites.daemon import TRIAL_WINDOWS, one_window, unpaced, windows_to_fill
from bench.workloads import WORKLOADS

DURABILITIES = ("none", "log")


def measure(context: Context) -> None:
    case = one_window(context, WORKLOADS["sum_per_key"], context.options.window_rows)
    windows = windows_to_fill(context, unpaced(context, case, "zmq", TRIAL_WINDOWS))
    turns = [
        {
            durability: load.through_daemon(
                context, case, "zmq", windows, False, durability=durability
            ).figures
            for durability in DURABILITIES
        }
        for _ in range(context.options.runs)
    ]
    for durability in DURABILITIES:
        context.record(
            "log", "sum_per_key", durability, max((turn[durability] for turn in turns), key=cpu_rate)
        )


def report(experiments: dict[str, Grid]) -> list[str]:
    grid = experiments.get("log", {})
    without, logged = (values(grid, durability) for durability in DURABILITIES)
    costs = {name: 1 - share for name, share in ratios(logged, without).items()}
    return [
        *section(
            "Million `packed` rows over `--zmq`, by the table's `'durability'`. CPU time is the daemon's, so "
            "without the kernel's own threads. The log is in TMPDIR.",
            "Workload",
            [
                Series("None, a CPU-second", without),
                Series("Log, a CPU-second", logged),
                Series("Cost", costs, percent),
                Series("None, a second", values(grid, "none", wall_rate)),
                Series("Log, a second", values(grid, "log", wall_rate)),
            ],
        ),
        *targets(
            [Target("Rows per CPU-second that are left", ratios(logged, without), worst=0.7, show=percent)]
        ),
    ]
