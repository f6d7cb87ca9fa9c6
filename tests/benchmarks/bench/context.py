"""What a suite measures with."""

import sys
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from bench.options import Options
from bench.results import Figures, Measurement, Results, RunInfo
from bench.store import Store
from bench.timing import Run, Timing, best_in_turns
from bench.workloads import WORKLOADS, Workload


@dataclass(frozen=True)
class Context:
    suite: str
    options: Options
    programs: Path
    store: Store
    results: Results
    run: RunInfo

    def tool(self, name: str) -> Path:
        """A program of tests/benchmarks."""
        return self.programs.parent / "tests" / "bin" / name

    def set_flags(self, *settings: str, defaults: Iterable[str] = ()) -> list[str]:
        """The user's --set beats `defaults`, and `settings` beat that."""
        in_order = (*defaults, *self.options.settings, *settings)
        return [word for setting in in_order for word in ("--set", setting)]

    def workloads(self, default: Iterable[str] = WORKLOADS) -> list[Workload]:
        return [WORKLOADS[name] for name in self.options.workloads or default]

    def record(self, experiment: str, case: str, variant: str, figures: Figures, aloud: bool = True) -> None:
        """What is not recorded aloud is saved along with the next that is."""
        rounded = {
            name: value if isinstance(value, int) else float(f"{value:.6g}")
            for name, value in figures.items()
        }
        self.results.add(Measurement(self.suite, experiment, case, variant, rounded, self.run))
        if not aloud:
            return
        if self.options.json:
            self.results.write(self.options.json)
        shown = " ".join(f"{name}={value:.4g}" for name, value in figures.items())
        print(
            f"{time.strftime('%T')} {self.suite}, {experiment}, {case}, {variant}: {shown}", file=sys.stderr
        )

    def compare(self, experiment: str, case: str, rows: int, contestants: Mapping[str, Run]) -> None:
        """Times variants that all read `rows` rows."""
        for variant, timing in best_in_turns(contestants, self.options.runs).items():
            self.record(experiment, case, variant, figures_of(timing, rows))


def figures_of(timing: Timing, rows: int) -> Figures:
    figures = {"rows": rows, "cpu_seconds": timing.cpu_seconds, "wall_seconds": timing.wall_seconds}
    return figures | ({"peak_bytes": timing.peak_bytes} if timing.peak_bytes else {})
