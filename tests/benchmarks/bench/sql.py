"""Writes the statements around a workload's query, as Penstock and Flink both take them."""

from pathlib import Path
from typing import Any

import numpy as np

from bench.answers import Answer
from bench.tables import DISORDER_MS, STATIC_TABLE, Table

BLACKHOLE = "'connector' = 'blackhole'"
EVENT_TIME = [
    "ts AS TO_TIMESTAMP_LTZ(ms, 3)",
    f"WATERMARK FOR ts AS ts - INTERVAL '{DISORDER_MS / 1000}' SECOND",
]


def file_options(path: Path, file_format: str) -> str:
    quoted = str(path).replace("'", "''")
    return f"'connector' = 'filesystem', 'path' = '{quoted}', 'format' = '{file_format}'"


def fed_options(durability: str) -> str:
    return f"'format' = 'packed', 'durability' = '{durability}'"


def declare(fields: dict[str, np.dtype[Any]], packed: bool) -> list[str]:
    def sql_type(field: np.dtype[Any]) -> str:
        if field.kind != "S":
            return "BIGINT"
        return f"CHAR({field.itemsize})" if packed else "STRING"

    return [f"{name} {sql_type(field)}" for name, field in fields.items()]


def create(name: str, columns: list[str], options: str) -> str:
    return f"CREATE TABLE {name} ({', '.join(columns)}) WITH ({options});\n"


def create_source(table: Table, options: str, packed: bool) -> str:
    columns = declare(table.fields, packed)
    if table.name != STATIC_TABLE:
        columns += EVENT_TIME
    return create(table.name, columns, options)


def create_sink(name: str, answer: Answer, options: str) -> str:
    return create(name, ["w TIMESTAMP(3)", *declare(answer.keys, packed=True), "x DOUBLE"], options)


def insert_query(sink: str, sql: str) -> str:
    *views, query = sql.split(";")
    return ";\n".join([*views, f"INSERT INTO {sink} {query}"]) + ";\n"


def insert(sink: str, sql: str, first_table: Table) -> str:
    return insert_query(sink, sql.replace("$key", ", ".join(first_table.keys)))


def convert(table: Table, path: Path, file_format: str) -> str:
    columns = declare(table.fields, packed=True)
    return (
        create("given", columns, file_options(table.packed, "packed"))
        + create("wanted", columns, file_options(path, file_format))
        + "INSERT OVERWRITE wanted SELECT * FROM given;\n"
    )
