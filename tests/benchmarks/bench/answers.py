"""Results, reduced to a few numbers a window so that millions of rows can be compared in any order."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench import BenchError
from bench.tables import CHUNK_ROWS, EPOCH_MS, WINDOW_MS, Column, Columns

MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
HALF_WORD = np.uint64(32)
# `x` is compared in steps of 1/1024, so the last bits of a mean do not matter.
STEPS_PER_UNIT = 1024


@dataclass(frozen=True)
class Digest:
    rows: int = 0
    checksum: int = 0  # The sum of the rows' hashes, which cover every column.

    def __add__(self, other: "Digest") -> "Digest":
        return Digest(self.rows + other.rows, (self.checksum + other.checksum) % 2**64)


def digest(columns: Columns) -> Digest:
    total = Digest()
    for first in range(0, len(columns["x"]), CHUNK_ROWS):
        chunk = {name: values[first : first + CHUNK_ROWS] for name, values in columns.items()}
        hashes = np.rint(chunk.pop("x") * STEPS_PER_UNIT).astype(np.int64).view(np.uint64)
        words = [word for key in chunk.values() for word in key[:, None].view(np.uint64).T]
        for word in words:
            hashes *= MULTIPLIER
            hashes ^= word
        hashes *= MULTIPLIER
        hashes ^= hashes >> HALF_WORD
        total += Digest(len(hashes), int(hashes.sum()))
    return total


def digest_by_window(results: Column) -> dict[int, Digest]:
    """Of rows as `Answer.row_type` describes them, by the number of their window."""
    digests: dict[int, Digest] = {}
    starts = results["w"]
    for run in np.split(results, np.flatnonzero(starts[1:] != starts[:-1]) + 1) if len(results) else []:
        window = (int(run["w"][0]) - EPOCH_MS) // WINDOW_MS
        columns = {name: run[name] for name in run.dtype.names or () if name != "w"}
        digests[window] = digests.get(window, Digest()) + digest(columns)
    return digests


@dataclass(frozen=True)
class Answer:
    """What a workload must give. The checks raise BenchError."""

    keys: dict[str, np.dtype[Any]]
    windows: dict[int, Digest]  # Only those that have results.
    sum_of_x: float

    @property
    def rows(self) -> int:
        return sum(window.rows for window in self.windows.values())

    @property
    def row_type(self) -> np.dtype[Any]:
        """Of a result in a `packed` sink: the window's start, the key and `x`."""
        return np.dtype([("w", "<i8"), *self.keys.items(), ("x", "<f8")])

    def check(self, who: str, got: dict[int, Digest]) -> None:
        for window in sorted(self.windows.keys() | got.keys()):
            found, expected = got.get(window, Digest()), self.windows.get(window, Digest())
            if found != expected:
                raise BenchError(f"wrong answer from {who}: window {window} has {found}, not {expected}")

    def check_totals(self, who: str, rows: int, sum_of_x: float) -> None:
        """For the peers, which are spared writing their results out."""
        if rows != self.rows or not math.isclose(sum_of_x, self.sum_of_x, rel_tol=1e-9):
            raise BenchError(
                f"wrong answer from {who}: {rows} rows whose x adds up to {sum_of_x}, "
                f"not {self.rows} and {self.sum_of_x}"
            )
