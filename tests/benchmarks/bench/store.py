"""Makes each workload's files and answer on demand, and keeps them for the workloads that follow."""

import os
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from bench import machine, sql
from bench.answers import Answer, digest
from bench.tables import STATIC_TABLE, Shape, Table, generate
from bench.timing import run_program
from bench.workloads import Workload

# Files are timed from the page cache, so those that are only kept for later may fill this much of memory.
KEPT_SHARE_OF_MEMORY = 0.2


@dataclass(frozen=True)
class Case:
    """A workload on particular rows. Its files last until the store is next asked for cases."""

    workload: Workload
    tables: list[Table]
    answer: Answer

    @property
    def streams(self) -> list[Table]:
        return [table for table in self.tables if table.name != STATIC_TABLE]

    @property
    def rows(self) -> int:
        return sum(len(table.rows) for table in self.streams)


class Store:
    def __init__(self, folder: Path, penstock: Path) -> None:
        self.folder = folder
        self._penstock = penstock
        self._numbers = count()
        self._tables: dict[tuple[str, Shape], Table] = {}  # The last to be used comes last.
        self._answers: dict[tuple[str, Shape], Answer] = {}

    def case(self, workload: Workload, shape: Shape) -> Case:
        return self.cases(workload, [shape])[0]

    def cases(self, workload: Workload, shapes: list[Shape]) -> list[Case]:
        self._make_room(spared=[(name, shape) for name in workload.tables for shape in shapes])
        return [self._case(workload, shape) for shape in shapes]

    def file(self, table: Table, file_format: str) -> Path:
        """Penstock writes the text formats. A mistake there would fail every engine's check."""
        path = table.packed.with_suffix(f".{file_format}")
        if not path.exists():
            run_program([self._penstock, "run", "-e", sql.convert(table, path, file_format)])
            settle(path)
        return path

    def _case(self, workload: Workload, shape: Shape) -> Case:
        tables = [self._table(name, shape) for name in workload.tables]
        if (workload.name, shape) not in self._answers:
            self._answers[workload.name, shape] = solve(workload, tables, shape)
        return Case(workload, tables, self._answers[workload.name, shape])

    def _table(self, name: str, shape: Shape) -> Table:
        table = self._tables.pop((name, shape), None)
        if table is None:
            table = generate(name, shape, self.folder / f"{name}-{next(self._numbers)}.packed")
            settle(table.packed)
        self._tables[name, shape] = table
        return table

    def _make_room(self, spared: list[tuple[str, Shape]]) -> None:
        room = machine.memory_bytes() * KEPT_SHARE_OF_MEMORY
        for key in reversed([key for key in self._tables if key not in spared]):
            files = list(self.folder.glob(f"{self._tables[key].packed.stem}.*"))
            size = sum(file.stat().st_size for file in files)
            if size <= room:
                room -= size
                continue
            del self._tables[key]
            for file in files:
                file.unlink()


def settle(path: Path) -> None:
    """Otherwise the kernel would write the file out while something is being timed."""
    with path.open("rb") as file:
        os.fdatasync(file)


def solve(workload: Workload, tables: list[Table], shape: Shape) -> Answer:
    keys, digests, sum_of_x = {}, {}, 0.0
    for number in range(-(-shape.rows // shape.window_rows)):
        windows = [table.window(number) for table in tables if table.name != STATIC_TABLE]
        if any(len(window.rows) == 0 for window in windows):
            continue
        result = workload.model(*windows)
        keys = {name: values.dtype for name, values in result.items() if name != "x"}
        if len(result["x"]):
            digests[number] = digest(result)
            sum_of_x += float(result["x"].sum())
    return Answer(keys, digests, sum_of_x)
