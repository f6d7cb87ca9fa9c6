"""Measurements, and the JSON file that lets separate runs add up to one report."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bench import BenchError

Figures = dict[str, float]
Grid = dict[str, dict[str, Figures]]  # By case, then by variant.


@dataclass(frozen=True)
class RunInfo:
    started: str
    hardware: str
    versions: str
    parameters: str


@dataclass(frozen=True)
class Measurement:
    suite: str
    experiment: str
    case: str
    variant: str
    figures: Figures
    run: RunInfo


@dataclass
class Results:
    """A measurement replaces an earlier one of the same thing, and keeps its place."""

    measurements: dict[tuple[str, str, str, str], Measurement] = field(default_factory=dict)

    def add(self, new: Measurement) -> None:
        self.measurements[new.suite, new.experiment, new.case, new.variant] = new

    def of_suite(self, suite: str) -> list[Measurement]:
        return [one for one in self.measurements.values() if one.suite == suite]

    def runs(self, suite: str) -> list[RunInfo]:
        return list(dict.fromkeys(one.run for one in self.of_suite(suite)))

    def mixes_runs(self, suite: str) -> bool:
        """Whether variants that are compared with each other come from different runs."""
        cases = {(one.experiment, one.case, one.run) for one in self.of_suite(suite)}
        return len(cases) > len({case[:2] for case in cases})

    def experiments(self, suite: str) -> dict[str, Grid]:
        grids: dict[str, Grid] = {}
        for one in self.of_suite(suite):
            grids.setdefault(one.experiment, {}).setdefault(one.case, {})[one.variant] = one.figures
        return grids

    def read(self, path: Path) -> None:
        try:
            content = json.loads(path.read_text())
            runs = [RunInfo(**run) for run in content["runs"]]
            for one in content["measurements"]:
                self.add(Measurement(**one | {"run": runs[one["run"]]}))
        except (ValueError, LookupError, TypeError) as error:
            raise BenchError(f"{path} does not hold results of scripts/bench: {error!r}") from error

    def write(self, path: Path) -> None:
        """A measurement a line. The file is whole at every moment."""
        runs = list(dict.fromkeys(one.run for one in self.measurements.values()))
        listed = [asdict(one) | {"run": runs.index(one.run)} for one in self.measurements.values()]
        lines = [",\n".join(map(json.dumps, items)) for items in (map(asdict, runs), listed)]
        draft = path.with_name(f"{path.name}.new")
        draft.write_text(f'{{"runs": [\n{lines[0]}\n], "measurements": [\n{lines[1]}\n]}}\n')
        draft.replace(path)
