"""Reads the file of memory.trace."""

import csv
from pathlib import Path

from bench.results import Figures

LABELS = ("zone", "hbm_backend", "dram_bandwidth_source", "hbm_bandwidth_source")


class Trace:
    def __init__(self, path: Path) -> None:
        with path.open() as file:
            rows = list(csv.DictReader(file))
        path.unlink()
        self.zones = [row["zone"] for row in rows]
        self.samples: list[Figures] = [
            {name: float(value) for name, value in row.items() if name not in LABELS} for row in rows
        ]
        self.backend, self.dram_source, self.hbm_source = (rows[0][name] for name in LABELS[1:])

    def most(self, name: str) -> float:
        return max(sample[name] for sample in self.samples)
