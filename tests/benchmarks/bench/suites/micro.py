"""Every Google Benchmark program in tests/benchmarks."""

import json
import re
from operator import itemgetter
from typing import Any

from bench import BenchError
from bench.context import Context
from bench.markdown import Series, Target, number, ratios, section, table, targets, times, values
from bench.provision import micro_benchmarks
from bench.results import Figures, Grid
from bench.timing import run_program

KERNELS = "kernels_benchmark"
OUR_KERNELS = ["scalar", "avx2", "avx512"]
# The cases that have targets, and so get --runs runs.
RANDOM_SORT = "sort/random/"
LEAST_SECONDS = 0.1
SECONDS_PER_UNIT = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
BOOKKEEPING = re.compile(r".*_index|repetitions|threads|iterations|real_time|cpu_time")


def run_cases(context: Context, program: str, pattern: str) -> list[dict[str, Any]]:
    flags = [
        f"--benchmark_filter={pattern}",
        f"--benchmark_min_time={LEAST_SECONDS}",
        "--benchmark_format=json",
    ]
    output = run_program([context.tool(program), *flags]).stdout
    return (
        [case for case in json.loads(output)["benchmarks"] if case["run_type"] == "iteration"]
        if output
        else []
    )


def figures_of_case(case: dict[str, Any]) -> Figures:
    counters = {k: v for k, v in case.items() if isinstance(v, float) and not BOOKKEEPING.fullmatch(k)}
    return {"seconds": case["real_time"] * SECONDS_PER_UNIT[case["time_unit"]]} | counters


def measure(context: Context) -> None:
    for program in micro_benchmarks():
        cases = run_cases(context, program, context.options.micro_filter)
        if repeated := "|".join(case["name"] for case in cases if case["name"].startswith(RANDOM_SORT)):
            for _ in range(context.options.runs - 1):
                cases += run_cases(context, program, f"^({repeated})$")
        runs: dict[str, list[Figures]] = {}
        for case in cases:
            if case.get("error_occurred"):
                raise BenchError(f"{program}, {case['name']}: {case['error_message']}")
            runs.setdefault(re.sub(r"/(manual|real)_time$", "", case["name"]), []).append(
                figures_of_case(case)
            )
        for name, figures in runs.items():
            # A kernel's name ends with whose it is.
            row, variant = name.rsplit("/", 1) if program == KERNELS else (name, "")
            context.record(program, row, variant, min(figures, key=itemgetter("seconds")))


def report_kernels(grid: Grid) -> list[str]:
    variants = dict.fromkeys(variant for row in grid.values() for variant in row)
    rates = {
        variant: values(grid, variant, lambda figures: 1e-6 / figures["per_pair"]) for variant in variants
    }
    # The engine takes the widest that the CPU has.
    ours = next((rates[name] for name in reversed(OUR_KERNELS) if name in rates), {})
    over_std, over_vqsort = (ratios(ours, rates.get(name, {})) for name in ("std", "vqsort"))
    sizes = {case: int(case.removeprefix(RANDOM_SORT)) for case in ours if case.startswith(RANDOM_SORT)}
    in_cache = [case for case, size in sizes.items() if size <= 32_768]
    large = [case for case, size in sizes.items() if size >= 10_000_000]

    def only(cases: list[str], leads: dict[str, float]) -> dict[str, float]:
        return {case: leads[case] for case in cases if case in leads}

    leads = [Series("Against std", over_std, times), Series("Against vqsort", over_vqsort, times)]
    return [
        *section(
            f"`{KERNELS}`: million pairs a second, and the lead of the widest kernel.",
            "Operation/keys/pairs",
            [*(Series(variant, rate) for variant, rate in rates.items()), *leads],
        ),
        *targets(
            [
                Target("Sort against `std::sort`, at bundle size", only(in_cache, over_std), worst=4),
                Target("Sort against `std::sort`, 10 million pairs", only(large, over_std), worst=3),
                Target("Sort against vqsort, at both", only(in_cache + large, over_vqsort), worst=1),
            ]
        ),
    ]


def describe_counter(name: str, value: float) -> str:
    if name.endswith("_per_second"):
        return f"{number(value / 1e6)} million {name.removesuffix('_per_second')}/s"
    if name.startswith("per_"):  # An inverted rate.
        return f"{number(value * 1e9)} ns per {name.removeprefix('per_')}"
    return f"{name} {number(value)}"


def report(experiments: dict[str, Grid]) -> list[str]:
    blocks = []
    for program, grid in experiments.items():
        if program == KERNELS:
            blocks += report_kernels(grid)
            continue
        rows = []
        for case, variants in grid.items():
            counters = [describe_counter(*item) for item in variants[""].items() if item[0] != "seconds"]
            rows.append([case, number(variants[""]["seconds"] * 1e6), ", ".join(counters)])
        blocks += [f"`{program}`:", table(["Case", "µs an iteration", "Counters"], rows)]
    return blocks
