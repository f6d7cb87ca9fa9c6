"""StreamBox-HBM's Figures 2 and 11, on DRAM. Its Figure 9 is among the micro-benchmarks."""

from dataclasses import replace

from bench.context import Context, figures_of
from bench.engines import penstock
from bench.markdown import Series, cpu_rate, ratios, section, times, values, whole
from bench.results import Grid
from bench.timing import best_in_turns
from bench.workloads import WORKLOADS


def measure(context: Context) -> None:
    shape = context.options.shape
    for keys in (10**power for power in range(2, len(str(shape.window_rows)))):
        case = context.store.case(WORKLOADS["sum_per_key"], replace(shape, keys=keys))
        runs = {
            mode: penstock.prepare(context, case, "packed", f"engine.grouping={mode}")
            for mode in ("auto", "sort")
        }
        context.compare("grouping", f"{keys:,}", case.rows, runs)

    case = context.store.case(WORKLOADS["ysb"], shape)
    runs = {
        file_format: penstock.prepare(context, case, file_format) for file_format in ("packed", "csv", "json")
    }
    for file_format, timing in best_in_turns(runs, context.options.runs).items():
        size = {"bytes": context.store.file(case.tables[0], file_format).stat().st_size}
        context.record("parsing", file_format, "ysb", figures_of(timing, case.rows) | size)


def report(experiments: dict[str, Grid]) -> list[str]:
    grouping, parsing = experiments.get("grouping", {}), experiments.get("parsing", {})
    hashed, sort = values(grouping, "auto"), values(grouping, "sort")
    rates = values(parsing, "ysb", cpu_rate)
    return [
        *section(
            "Figure 2, sort against hash grouping: million rows of `sum_per_key` per CPU-second, by "
            "`engine.grouping`. `auto` aggregates early in hash tables, for as long as that reduces the "
            "rows. The paper has about 100 rows a key.",
            "Keys",
            [
                Series("auto", hashed),
                Series("sort", sort),
                Series("sort against auto", ratios(sort, hashed), times),
            ],
        ),
        *section(
            "Figure 11, the cost of parsing: the whole of `ysb` on each format.",
            "Format",
            [
                Series("Bytes a row", values(parsing, "ysb", lambda f: f["bytes"] / f["rows"]), whole),
                Series("Million rows per CPU-second", rates),
                Series(
                    "MB per CPU-second", values(parsing, "ysb", lambda f: f["bytes"] / f["cpu_seconds"] / 1e6)
                ),
                Series(
                    "CPU time against packed", {name: rates["packed"] / rates[name] for name in rates}, times
                ),
            ],
        ),
    ]
