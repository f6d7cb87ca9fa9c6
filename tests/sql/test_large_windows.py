"""Windows large enough to have many runs and partitions, and to bypass early aggregation, against NumPy."""

import numpy as np
import pytest
from harness import penstock

ROWS = 240_000
WINDOW = "window_start, window_end"
ROW = np.dtype([("ms", "<i8"), ("k", "<i8"), ("v", "<i8"), ("name", "S16")])


def tumble(table):
    return f"TUMBLE(TABLE {table}, DESCRIPTOR(ts), INTERVAL '1' SECOND)"


def make_rows(seed, keys, count=ROWS):
    """Five sixths of them are in the first window, and none is late."""
    random = np.random.default_rng(seed)
    rows = np.zeros(count, ROW)
    rows["ms"] = np.maximum(np.arange(count) * 1200 // count - random.integers(0, 40, count), 0)
    rows["k"] = (random.integers(0, keys, count) - keys // 2) * 1_000_003
    rows["v"] = random.integers(-500, 500, count)
    rows["name"] = rows["k"].astype("S16")
    return rows


def run(folder, query, grouping, **tables):
    script = ""
    for name, rows in tables.items():
        rows.tofile(folder / name)
        script += f"""CREATE TABLE {name} (ms BIGINT, k BIGINT, v BIGINT, name CHAR(16),
            ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts - INTERVAL '0.05' SECOND)
            WITH ('connector' = 'filesystem', 'path' = '{name}', 'format' = 'packed');"""
    settings = ["--set", f"engine.grouping={grouping}", "--set", "engine.threads=2"]
    done = penstock("run", "--format", "csv", *settings, "-e", script + query, cwd=folder)
    assert (done.returncode, done.stderr) == (0, "")
    return sorted(tuple(map(float, line.split(","))) for line in done.stdout.splitlines()[1:])


def values_by_key(rows):
    groups = {}
    for window, key, value in zip(
        (rows["ms"] // 1000).tolist(), rows["k"].tolist(), rows["v"].tolist(), strict=True
    ):
        groups.setdefault((window, key), []).append(value)
    return groups


pytestmark = pytest.mark.parametrize("grouping", ["auto", "sort"])


@pytest.mark.parametrize(("key", "keys"), [("k", 100), ("k", 100_000), ("k", 10**8), ("name", 20_000)])
def test_mergeable_aggregates(tmp_path, grouping, key, keys):
    rows = make_rows(1, keys)
    query = f"SELECT {key}, COUNT(*), SUM(v), MIN(v) FROM {tumble('a')} GROUP BY {WINDOW}, {key}"
    expected = [(k, len(vs), sum(vs), min(vs)) for (_, k), vs in values_by_key(rows).items()]
    assert run(tmp_path, query, grouping, a=rows) == sorted(expected)


def test_aggregates_that_keep_every_row(tmp_path, grouping):
    rows = make_rows(2, 700)
    query = f"SELECT k, COUNT(DISTINCT v), PERCENTILE(v, 0.5), MAX(v) FROM {tumble('a')} GROUP BY {WINDOW}, k"
    expected = [(k, len(set(vs)), np.median(vs), max(vs)) for (_, k), vs in values_by_key(rows).items()]
    assert run(tmp_path, query, grouping, a=rows) == sorted(expected)


def test_top_n_breaks_ties_by_input_order(tmp_path, grouping):
    rows = make_rows(3, 900)
    query = f"""SELECT k, v, n FROM (SELECT *, ROW_NUMBER() OVER
        (PARTITION BY {WINDOW}, k ORDER BY ABS(v) / 100 DESC) AS n FROM {tumble("a")}) WHERE n <= 3"""
    expected = [
        (k, v, n + 1)
        for (_, k), vs in values_by_key(rows).items()
        for n, v in enumerate(sorted(vs, key=lambda v: -(abs(v) // 100))[:3])
    ]
    assert run(tmp_path, query, grouping, a=rows) == sorted(expected)


def test_window_join(tmp_path, grouping):
    left, right = make_rows(4, 100_000, ROWS // 2), make_rows(5, 100_000, ROWS // 4)
    query = f"""SELECT l.k, l.v, r.v FROM {tumble("a")} l JOIN {tumble("b")} r
        ON l.name = r.name AND l.window_start = r.window_start AND l.window_end = r.window_end"""
    matches = values_by_key(right)
    expected = [
        (key[1], v, w) for key, vs in values_by_key(left).items() for v in vs for w in matches.get(key, [])
    ]
    assert run(tmp_path, query, grouping, a=left, b=right) == sorted(expected)


def test_join_on_the_window_alone(tmp_path, grouping):
    rows = make_rows(6, 1000)
    query = f"""SELECT l.k, l.v FROM {tumble("a")} l
        JOIN (SELECT {WINDOW}, MAX(v) AS most FROM {tumble("a")} GROUP BY {WINDOW}) r
        ON l.window_start = r.window_start AND l.window_end = r.window_end AND l.v > r.most - 20"""
    assert run(tmp_path, query, grouping, a=rows) == sorted(rows[rows["v"] > 479][["k", "v"]].tolist())


def test_external_join_whose_output_for_one_batch_exceeds_the_memory_limit(tmp_path, grouping):
    script = """
        CREATE TABLE a (n INT) WITH ('connector' = 'datagen', 'number-of-rows' = '1000');
        CREATE TABLE b (s STRING) WITH ('connector' = 'datagen', 'number-of-rows' = '300',
            'fields.s.length' = '300');
        CREATE TABLE sink (s STRING) WITH ('connector' = 'filesystem', 'path' = 'out.csv');
        INSERT INTO sink SELECT s FROM a, b"""
    settings = ["--set", f"engine.grouping={grouping}", "--set", "memory.limit=64MiB"]
    done = penstock("run", *settings, "-e", script, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "out.csv").stat().st_size == 1000 * 300 * 301
