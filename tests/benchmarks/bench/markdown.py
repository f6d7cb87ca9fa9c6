"""Tables, ratios and verdicts. What was not measured shows as a dash, or not at all."""

import math
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from bench.results import Figures, Grid

Values = dict[str, float]  # By case.
Format = Callable[[float], str]


def number(value: float) -> str:
    """At least three significant digits, and no exponent."""
    decimals = max(2 - math.floor(math.log10(value)), 0) if value > 0 else 0
    return f"{value:,.{min(decimals, 4)}f}"


def whole(value: float) -> str:
    return f"{value:,.0f}"


def times(value: float) -> str:
    return f"{number(value)}×"


def percent(value: float) -> str:
    return f"{value:.1%}"


def cpu_rate(figures: Figures) -> float:
    return figures["rows"] / figures["cpu_seconds"] / 1e6


def wall_rate(figures: Figures) -> float:
    return figures["rows"] / figures["wall_seconds"] / 1e6


def peak_mib(figures: Figures) -> float:
    return figures["peak_bytes"] / 2**20


def values(grid: Grid, variant: str, measure: Callable[[Figures], float] = cpu_rate) -> Values:
    return {case: measure(variants[variant]) for case, variants in grid.items() if variant in variants}


def best(grid: Grid, variants: Iterable[str]) -> Values:
    """The highest rate per CPU-second among those of the variants that were run."""
    rates = [values(grid, variant) for variant in variants]
    return {case: max(found) for case in grid if (found := [rate[case] for rate in rates if case in rate])}


def ratios(above: Values, below: Values) -> Values:
    return {case: value / below[case] for case, value in above.items() if case in below}


@dataclass(frozen=True)
class Series:
    """A column of a table."""

    title: str
    values: Values
    show: Format = number

    def cell(self, case: str) -> str:
        return self.show(self.values[case]) if case in self.values else "-"

    def mean(self) -> str:
        """Blank under a column of counts."""
        return "" if self.show is whole else self.show(statistics.geometric_mean(self.values.values()))


def table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> str:
    rule = "|---" * text_columns + "|--:" * (len(header) - text_columns) + "|"
    head, *body = (f"| {' | '.join(cells)} |" for cells in [header, *rows])
    return "\n".join([head, rule, *body])


def section(caption: str, corner: str, columns: Iterable[Series], means: bool = False) -> list[str]:
    """A caption and its table, without the columns that are empty. Nothing, if they all are."""
    filled = [column for column in columns if column.values]
    cases = dict.fromkeys(case for column in filled for case in column.values)
    if not cases:
        return []
    rows = [[case, *(column.cell(case) for column in filled)] for case in cases]
    if means and len(cases) > 1:
        rows.append(["Geometric mean", *(column.mean() for column in filled)])
    return [caption, table([corner, *(column.title for column in filled)], rows)]


@dataclass(frozen=True)
class Target:
    """Bounds on the geometric mean of some values, and on the worst of them."""

    title: str
    values: Mapping[str, float]
    mean: float | None = None
    worst: float | None = None
    at_most: bool = False
    show: Format = times

    def row(self) -> list[str]:
        sign = -1 if self.at_most else 1
        mean = statistics.geometric_mean(self.values.values())
        case = min(self.values, key=lambda name: sign * self.values[name])

        def verdict(value: float, bound: float | None) -> str:
            if bound is None:
                return ""
            outcome = "met" if sign * value >= sign * bound else "**missed**"
            return f"{'≤' if self.at_most else '≥'} {self.show(bound)}: {outcome}"

        worst = self.values[case]
        means = [self.show(mean), verdict(mean, self.mean)]
        return [
            self.title,
            str(len(self.values)),
            *means,
            f"{self.show(worst)} ({case})",
            verdict(worst, self.worst),
        ]


def targets(listed: Iterable[Target]) -> list[str]:
    rows = [target.row() for target in listed if target.values]
    header = ["Against the targets", "Cases", "Geometric mean", "Target", "Worst", "Target"]
    return [table(header, rows)] if rows else []
