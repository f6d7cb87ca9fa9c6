"""Whether the lead depends on how many keys there are, how they are spread, or what type they have."""

from dataclasses import replace

from bench import engines
from bench.context import Context
from bench.engines import penstock
from bench.markdown import Series, Target, best, ratios, section, targets, times, values
from bench.results import Grid
from bench.suites.peers import MEMORY_PEERS, TITLES
from bench.tables import KeyKind
from bench.workloads import PER_KEY

KINDS: dict[KeyKind, str] = {
    "integer": "One BIGINT",
    "short string": "8-byte string",
    "long string": "24-byte string",
    "two columns": "Two BIGINTs",
}
TYPES = "types"


def measure(context: Context) -> None:
    shape = context.options.shape
    workloads = [workload for workload in context.workloads() if workload.name in PER_KEY]
    chosen = [engine for engine in context.options.engines if engine in MEMORY_PEERS] + ["penstock-packed"]
    many = max(shape.window_rows // 2, 1)
    spreads = {
        "100 keys": replace(shape, keys=100),
        f"{many:,} keys": replace(shape, keys=many),
        f"{shape.keys:,} Zipf keys (s = 1)": replace(shape, zipf=True),
    }
    for spread, spread_shape in spreads.items():
        for workload in workloads:
            case = context.store.case(workload, spread_shape)
            context.compare(
                spread, workload.name, case.rows, {e: engines.prepare(context, case, e) for e in chosen}
            )

    for workload in workloads:
        cases = context.store.cases(workload, [replace(shape, key_kind=kind) for kind in KINDS])
        # Text has STRING where packed has CHAR(n). One workload shows what that changes.
        for file_format in ["packed", "csv"] if workload.name == "sum_per_key" else ["packed"]:
            runs = {str(c.tables[0].shape.key_kind): penstock.prepare(context, c, file_format) for c in cases}
            context.compare(TYPES, f"{workload.name}, {file_format}", shape.rows, runs)


def report(experiments: dict[str, Grid]) -> list[str]:
    blocks, goals = [], []
    for spread, grid in experiments.items():
        if spread == TYPES:
            continue
        lead = ratios(values(grid, "penstock-packed"), best(grid, MEMORY_PEERS))
        rates = [Series(title, values(grid, engine)) for engine, title in TITLES.items()]
        caption = f"Million input rows per CPU-second, with {spread}."
        blocks += section(caption, "Workload", [*rates, Series("Lead", lead, times)], means=True)
        goals.append(Target(f"`packed` lead with {spread}", lead, mean=2, worst=2))

    grid = experiments.get(TYPES, {})
    integer = values(grid, "integer")
    costs = {title: ratios(integer, values(grid, kind)) for kind, title in KINDS.items() if kind != "integer"}
    blocks += section(
        "Million input rows per CPU-second with one integer key, and the CPU time that other keys take "
        "against that. It includes reading their wider rows.",
        "Workload",
        [Series(KINDS["integer"], integer), *(Series(title, cost, times) for title, cost in costs.items())],
    )
    goals += [
        Target(f"Cost of the key: {title}", cost, worst=2, at_most=True) for title, cost in costs.items()
    ]
    return blocks + targets(goals)
