"""Jobs of every operator family, over fed tables and files, with rows for them."""

import gzip
import random
import time
from pathlib import Path

COLUMNS = "ts TIMESTAMP(3), k INT, v INT, s STRING"
TIMED = f"{COLUMNS}, WATERMARK FOR ts AS ts - INTERVAL '0.05' SECOND"
NEVER_IDLE = "'scan.watermark.idle-timeout' = '0'"
BY_WINDOW = "GROUP BY window_start, window_end"
SAME_WINDOW = "l.window_start = r.window_start AND l.window_end = r.window_end"


def tumble(table: str, seconds: float = 1) -> str:
    return f"TUMBLE(TABLE {table}, DESCRIPTOR(ts), INTERVAL '{seconds}' SECOND)"


def sliding(kind: str) -> str:
    return f"{kind}(TABLE a, DESCRIPTOR(ts), INTERVAL '0.5' SECOND, INTERVAL '2' SECOND)"


def numbered(source: str, partition: str, order: str) -> str:
    return f"(SELECT *, ROW_NUMBER() OVER (PARTITION BY {partition} ORDER BY {order}) AS n FROM {source})"


def over(frame: str, aggregate: str = "SUM(v)") -> str:
    return f"SELECT ts, k, {aggregate} OVER (PARTITION BY k ORDER BY ts {frame}), s FROM a"


# Each gives a time, a key, a number and a string.
QUERIES = {
    "copy": "SELECT * FROM a",
    "tumble": f"SELECT window_end, k, SUM(v), MAX(s) FROM {tumble('a')} {BY_WINDOW}, k",
    "hop": f"SELECT window_end, k, COUNT(*), MIN(s) FROM {sliding('HOP')} {BY_WINDOW}, k",
    "cumulate": f"SELECT window_end, 0, COUNT(DISTINCT v), MAX(s) FROM {sliding('CUMULATE')} {BY_WINDOW}",
    "in_order": f"SELECT window_end, k, LAST_VALUE(v), LISTAGG(s) FROM {tumble('a')} {BY_WINDOW}, k",
    "cascade": f"SELECT window_end, 0, SUM(total), '' FROM {tumble('totals', 4)} {BY_WINDOW}",
    "session": f"""SELECT window_end, k, COUNT(*), MIN(s)
        FROM SESSION(TABLE a PARTITION BY k, DESCRIPTOR(ts), INTERVAL '0.3' SECOND) {BY_WINDOW}, k""",
    "top_n": f"""SELECT ts, k, n, s FROM {numbered(tumble("a"), "window_start, window_end, k", "v / 30")}
        WHERE n <= 2""",
    "keep_first": f"SELECT ts, k, v, s FROM {numbered('a', 'k, v', 'ts')} WHERE n = 1",
    "over_rows": over("ROWS 5 PRECEDING"),
    "over_range": over("RANGE INTERVAL '1' SECOND PRECEDING", "COUNT(DISTINCT v)"),
    "over_all": over("ROWS UNBOUNDED PRECEDING"),
    "by_arrival": "SELECT ts, k, COUNT(*) OVER (PARTITION BY k ORDER BY PROCTIME()), s FROM a",
    "window_join": f"""SELECT l.ts, l.k, r.v, r.s FROM {tumble("a")} l LEFT JOIN {tumble("b")} r
        ON {SAME_WINDOW} AND l.k = r.k AND l.v / 20 = r.v / 20""",
    "interval_join": """SELECT l.ts, l.k, r.v, r.s FROM a l FULL JOIN b r
        ON l.k = r.k AND r.ts BETWEEN l.ts - INTERVAL '0.1' SECOND AND l.ts + INTERVAL '0.2' SECOND""",
    "versioned_join": "SELECT l.ts, l.k, r.v, r.s FROM a l JOIN b FOR SYSTEM_TIME AS OF l.ts r ON l.k = r.k",
    "lookup": "SELECT ts, a.k, v, name FROM a JOIN names ON a.k = names.k",
    "union_all": f"SELECT window_end, k, SUM(v), MAX(s) FROM {tumble('both_tables')} {BY_WINDOW}, k",
    "with_values": "SELECT * FROM b UNION ALL SELECT TIMESTAMP '2000-01-01 00:00:00.000', 0, 0, 'once'",
    "from_file": f"SELECT window_end, k, SUM(v), MAX(s) FROM {tumble('plain')} {BY_WINDOW}, k",
    "from_folder": "SELECT ts, k, SUM(v) OVER (PARTITION BY k ORDER BY ts ROWS 2 PRECEDING), s FROM parts",
    # A file waits for the table that it is joined with, and so is still being read at every crash.
    "file_and_table": f"""SELECT l.ts, l.k, r.v, r.s FROM {tumble("plain")} l JOIN {tumble("b")} r
        ON {SAME_WINDOW} AND l.k = r.k AND l.v = r.v""",
    "generated": "SELECT TIMESTAMP '2000-01-01 00:00:00.000', n, n, '' FROM counted",
}
BOUNDED = ["from_file", "from_folder", "generated"]


def sink(name: str, path: str, more: str = "") -> str:
    return f"""CREATE TEMPORARY TABLE to_{name} (ts TIMESTAMP(3), k INT, v BIGINT, s STRING)
        WITH ('connector' = 'filesystem', 'path' = 'out/{path}' {more}); SET 'pipeline.name' = '{name}';"""


def script(generated_rows: int) -> str:
    jobs = [f"{sink(name, name)} INSERT INTO to_{name} {query};" for name, query in QUERIES.items()]
    return f"""
        CREATE TABLE a ({TIMED}) WITH ({NEVER_IDLE});
        CREATE TABLE b ({TIMED}, PRIMARY KEY (k) NOT ENFORCED) WITH ({NEVER_IDLE});
        CREATE TABLE names (k INT, name STRING) WITH ('connector' = 'filesystem', 'path' = 'names.csv');
        CREATE TABLE plain ({TIMED}) WITH ('connector' = 'filesystem', 'path' = 'plain.csv');
        CREATE TABLE parts ({TIMED}) WITH ('connector' = 'filesystem', 'path' = 'parts');
        CREATE TABLE counted (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '2000',
            'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '{generated_rows}');
        CREATE VIEW totals AS SELECT window_time AS ts, k, SUM(v) AS total FROM {tumble("a")}
            {BY_WINDOW}, window_time, k;
        CREATE TEMPORARY VIEW both_tables AS SELECT * FROM a UNION ALL SELECT * FROM b;
        {"".join(jobs)}
        {sink("rolled", "rolled/", ", 'sink.rolling-policy.file-size' = '20KiB'")}
        INSERT INTO to_rolled SELECT * FROM b;
        {sink("shared", "shared", ", 'csv.header' = 'true'")}
        EXECUTE STATEMENT SET BEGIN
            INSERT INTO to_shared {QUERIES["tumble"]}; INSERT INTO to_shared SELECT * FROM b;
            INSERT INTO to_shared SELECT * FROM plain WHERE v < 10;
        END;"""


def rows(generator: random.Random, count: int) -> list[str]:
    """A row every 10 ms or so, and some of them late."""
    made = []
    for index in range(count):
        ms = 10 * index + generator.randrange(60) + (0 if generator.random() < 0.02 else 2000)
        stamp = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(ms // 1000)) + f".{ms % 1000:03}"
        word = "x" * generator.choice([1, 20]) + str(generator.randrange(1000))
        made.append(f"{stamp},{generator.randrange(20)},{generator.randrange(100)},{word}\n")
    return made


def write_files(folder: Path, generator: random.Random, count: int) -> None:
    """Those that the script reads."""
    (folder / "parts").mkdir(parents=True)
    (folder / "names.csv").write_text("".join(f"{k},name number {k}\n" for k in range(15)))
    (folder / "plain.csv").write_text("ts,k,v,s\n" + "".join(rows(generator, count)))
    spread = rows(generator, count)
    (folder / "parts" / "even.csv").write_text("".join(spread[::2]))
    (folder / "parts" / "odd.csv.gz").write_bytes(gzip.compress("".join(spread[1::2]).encode(), mtime=0))


def results(folder: Path) -> dict[str, list[str]]:
    """The lines of each sink, sorted, with their ends."""
    found = {}
    for path in (folder / "out").iterdir():
        files = sorted(path.iterdir()) if path.is_dir() else [path]
        found[path.name] = sorted(
            line for file in files for line in file.read_text().splitlines(keepends=True)
        )
    return found
