"""Draws the suite `knob` as SVG: a column for each scenario, with panels that share its time axis."""

from dataclasses import dataclass

from bench import BenchError
from bench.results import Figures, Results
from bench.suites.knob import DELAYED_WATERMARKS, POINTS_A_SECOND, RISING_RATE
from bench.svg import AMBER, BLUE, CHARACTER_WIDTH, GREEN, GREY, document, line, text

WIDTH, LEFT, PLOT_WIDTH, COLUMN_WIDTH = 880, 45, 380, 440
TOP, PLOT_HEIGHT, PANEL_HEIGHT = 62, 100, 142


@dataclass(frozen=True)
class Curve:
    title: str
    colour: str
    values: list[float]


def panel(left: int, top: int, curves: list[Curve], most: float, unit: str = "") -> list[str]:
    parts = []
    for tick in (0, most / 2, most):
        y = top + PLOT_HEIGHT * (1 - tick / most)
        parts += [
            line(left, y, left + PLOT_WIDTH, y, 0.3),
            text(left - 5, y, f"{tick:g}{unit}", ' text-anchor="end"'),
        ]
    x = float(left)
    for curve in curves:
        step = PLOT_WIDTH / len(curve.values)
        points = " ".join(
            f"{left + step * place:.1f},{top + PLOT_HEIGHT * (1 - min(value / most, 1.05)):.1f}"
            for place, value in enumerate(curve.values)
        )
        parts.append(f'<polyline points="{points}" fill="none" stroke="{curve.colour}" stroke-width="1.5"/>')
        parts.append(text(x, top - 15, curve.title, f' fill="{curve.colour}"'))
        x += 16 + CHARACTER_WIDTH * len(curve.title)
    return parts


def kpas_in_dram(points: list[Figures]) -> list[float]:
    """As a share of those of the second before."""
    recent = (points[max(end - POINTS_A_SECOND, 0) : end] for end in range(1, len(points) + 1))
    return [
        sum(one["dram_kpas"] for one in some) / max(sum(one["kpas"] for one in some), 1) for some in recent
    ]


def column(left: int, title: str, points: list[Figures]) -> list[str]:
    def of(name: str, scale: float = 1) -> list[float]:
        return [point[name] * scale for point in points]

    given = Curve("Million rows/s", GREY, of("rows_a_second", 1e-6))
    if title == DELAYED_WATERMARKS:
        given = Curve("Watermark's lag, seconds", GREY, of("lag_seconds"))
    knob = [Curve("k_low", BLUE, of("k_low")), Curve("k_high", AMBER, of("k_high"))]
    knob.append(Curve("Share of new KPAs in DRAM", GREEN, kpas_in_dram(points)))
    demand = [
        Curve("DRAM bandwidth", AMBER, of("bandwidth_share", 100)),
        Curve("HBM in use", BLUE, of("hbm_share", 100)),
    ]
    bottom = TOP + 2 * PANEL_HEIGHT + PLOT_HEIGHT
    scanning = PLOT_WIDTH * sum(of("scanning")) / len(points)
    parts = [
        text(left, 14, title, ' font-weight="bold" font-size="14"'),
        f'<path d="M{left + PLOT_WIDTH} {TOP}h{-scanning:.1f}V{bottom}h{scanning:.1f}z" opacity="0.12"/>',
        text(left + PLOT_WIDTH - scanning / 2, TOP + 14, "DRAM-bound jobs", ' text-anchor="middle"'),
        *panel(left, TOP, [given], max(given.values) or 1),
        *panel(left, TOP + PANEL_HEIGHT, knob, 1),
        *panel(left, TOP + 2 * PANEL_HEIGHT, demand, 100, "%"),
    ]
    for place in range(0, len(points), 5 * POINTS_A_SECOND):
        x = left + PLOT_WIDTH * place / len(points)
        parts.append(text(x, bottom + 14, f"{place // POINTS_A_SECOND} s", ' text-anchor="middle"'))
    return parts


def draw(results: Results) -> str:
    experiments = results.experiments("knob")
    if not {RISING_RATE, DELAYED_WATERMARKS} <= experiments.keys():
        raise BenchError("the knob's chart needs results of the suite knob")
    height = TOP + 3 * PANEL_HEIGHT + 20
    parts = []
    for place, name in enumerate((RISING_RATE, DELAYED_WATERMARKS)):
        points = [variants["point"] for variants in experiments[name].values()]
        parts += column(LEFT + place * COLUMN_WIDTH, name, points)
    labels = next(iter(next(iter(experiments["phases"].values()))))
    parts.append(text(WIDTH / 2, height - 14, f"{labels}.", ' text-anchor="middle"'))
    return document(WIDTH, height, "The knob, HBM and DRAM bandwidth as the load changes", parts)
