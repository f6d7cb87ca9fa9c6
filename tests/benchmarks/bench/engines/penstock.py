"""`penstock run` on files, timed as a whole process."""

from pathlib import Path

import numpy as np

from bench import sql
from bench.answers import digest_by_window
from bench.context import Context
from bench.store import Case, Store
from bench.timing import Run, run_program, time_program


def create_sources(store: Store, case: Case, file_format: str) -> str:
    return "".join(
        sql.create_source(
            table, sql.file_options(store.file(table, file_format), file_format), file_format == "packed"
        )
        for table in case.tables
    )


def check_results(who: str, case: Case, path: Path) -> None:
    """Takes the file of a `packed` sink, and removes it."""
    results = np.fromfile(path, case.answer.row_type)
    path.unlink()
    case.answer.check(who, digest_by_window(results))


def prepare(context: Context, case: Case, file_format: str, *settings: str) -> Run:
    """Checks the answer of a run into a file. The timed runs differ only in having a blackhole for a sink."""

    def command(sink_options: str) -> list[object]:
        script = (
            create_sources(context.store, case, file_format)
            + sql.create_sink("sink", case.answer, sink_options)
            + sql.insert("sink", case.workload.sql, case.tables[0])
        )
        return [context.programs / "penstock", "run", *context.set_flags(*settings), "-e", script]

    path = context.store.folder / "results"
    run_program(command(sql.file_options(path, "packed")))
    check_results(" ".join([f"Penstock for {case.workload.name} on {file_format}", *settings]), case, path)
    timed = command(sql.BLACKHOLE)
    return lambda: time_program(timed)
