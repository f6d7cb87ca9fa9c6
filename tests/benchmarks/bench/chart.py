"""Draws the suite `peers` as SVG."""

import math
from dataclasses import dataclass

from bench import BenchError
from bench.markdown import Values, best, ratios, values
from bench.results import Results
from bench.suites.peers import CSV_PEERS, MEMORY_PEERS
from bench.svg import AMBER, BLUE, CHARACTER_WIDTH, GREY, document, line, text

WIDTH, NAMES_WIDTH, PLOT_WIDTH, PANEL_WIDTH = 860, 160, 280, 355
TOP, ROW_HEIGHT = 62, 24


@dataclass(frozen=True)
class Marks:
    """One engine's rates. Their shape tells them apart where colour cannot."""

    title: str
    rates: Values
    template: str

    def at(self, x: float, y: float) -> str:
        return self.template.format(x=round(x, 1), y=y)


DISC = f'<circle cx="{{x}}" cy="{{y}}" r="5.5" fill="{BLUE}"/>'
DIAMOND = f'<path d="M{{x}} {{y}}m0-6 6 6-6 6-6-6z" fill="{AMBER}"/>'
SQUARE = f'<path d="M{{x}} {{y}}m-4-4h8v8h-8z" fill="{GREY}"/>'


def panel(left: int, title: str, workloads: list[str], ours: Marks, peer: Marks, *others: Marks) -> list[str]:
    shown = [marks for marks in (*others, peer, ours) if marks.rates]
    rates = [rate for marks in shown for rate in marks.rates.values()]
    if not rates:
        return []
    least, most = math.log10(min(rates) / 1.4), math.log10(max(rates) * 1.4)
    bottom = TOP + ROW_HEIGHT * len(workloads)

    def x_of(rate: float) -> float:
        return left + (math.log10(rate) - least) / (most - least) * PLOT_WIDTH

    parts = [text(left, 14, title, ' font-weight="bold" font-size="14"')]
    x = float(left)
    for marks in shown:
        parts += [marks.at(x + 6, 40), text(x + 16, 40, marks.title)]
        x += 28 + CHARACTER_WIDTH * len(marks.title)
    for tick in (step * 10.0**power for power in range(-3, 5) for step in (1, 3)):
        if least <= math.log10(tick) <= most:
            parts.append(line(x_of(tick), TOP, x_of(tick), bottom, 0.25))
            parts.append(text(x_of(tick), bottom + 12, f"{tick:g}", ' text-anchor="middle"'))
    leads = ratios(ours.rates, peer.rates)
    for row, workload in enumerate(workloads):
        y = TOP + ROW_HEIGHT * row + ROW_HEIGHT // 2
        places = [(marks, x_of(marks.rates[workload])) for marks in shown if workload in marks.rates]
        if places:
            parts.append(line(min(x for _, x in places), y, max(x for _, x in places), y, 0.7))
        parts += [marks.at(x, y) for marks, x in places]
        if workload in leads:
            style = f' text-anchor="end" font-weight="bold" fill="{BLUE}"'
            parts.append(text(left + PLOT_WIDTH + 42, y, f"{leads[workload]:.1f}×", style))
    return parts


def draw(results: Results) -> str:
    experiments = results.experiments("peers")
    if "rates" not in experiments:
        raise BenchError("the chart needs results of the suite peers")
    grid = experiments["rates"]
    workloads = list(grid)
    height = TOP + ROW_HEIGHT * len(workloads) + 50
    parts = [
        text(NAMES_WIDTH - 12, TOP + ROW_HEIGHT * (row + 0.5), name, ' text-anchor="end"')
        for row, name in enumerate(workloads)
    ]
    parts += panel(
        NAMES_WIDTH,
        "From a CSV file",
        workloads,
        Marks("Penstock", values(grid, "penstock-csv"), DISC),
        Marks("DuckDB or Polars", best(grid, CSV_PEERS), DIAMOND),
        Marks("Flink", values(experiments.get("flink", {}), "flink"), SQUARE),
    )
    parts += panel(
        NAMES_WIDTH + PANEL_WIDTH,
        "From binary rows",
        workloads,
        Marks("Penstock, packed", values(grid, "penstock-packed"), DISC),
        Marks("DuckDB or Polars, in memory", best(grid, MEMORY_PEERS), DIAMOND),
    )
    caption = (
        "Million input rows per CPU-second, on a log scale. Ratios are to the faster of DuckDB and Polars."
    )
    parts.append(text((NAMES_WIDTH + WIDTH) / 2, height - 14, caption, ' text-anchor="middle"'))
    return document(WIDTH, height, "The rates of Penstock and its peers on each workload", parts)
