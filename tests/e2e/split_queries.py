"""Queries that can be split over daemons, over the streams `a` and `b`, with rows for them."""

import random

from harness import penstock

CAMPAIGNS = """CREATE TABLE campaigns (ad_id BIGINT, campaign_id BIGINT)
               WITH ('connector' = 'filesystem', 'path' = 'campaigns.csv');
               CREATE TEMPORARY VIEW shown AS SELECT a.ts, campaign_id FROM a JOIN campaigns ON k = ad_id
               WHERE event_type = 0"""
WINDOW = "window_start, window_end"
SAME_WINDOW = "l.window_start = r.window_start AND l.window_end = r.window_end"
KEYED = "window_start TIMESTAMP(3), k BIGINT, x"


def stream_table(name):
    return f"""CREATE TABLE {name} (ms BIGINT, k BIGINT, event_type INT, v BIGINT,
                 ts AS TO_TIMESTAMP_LTZ(ms, 3),
                                    WATERMARK FOR ts AS ts - INTERVAL '0.1' SECOND)"""


def tumble(table):
    return f"TUMBLE(TABLE {table}, DESCRIPTOR(ts), INTERVAL '1' SECOND)"


def per_key(aggregate, windows=None, key="k"):
    return f"SELECT window_start, {key}, {aggregate} FROM {windows or tumble('a')} GROUP BY {WINDOW}, {key}"


# By name: the columns of its results, and the query. These four are the benchmarks of those names.
QUERIES = {
    "ysb": (f"{KEYED} BIGINT", per_key("COUNT(*)", tumble("shown"), "campaign_id")),
    "sum_per_key": (f"{KEYED} BIGINT", per_key("SUM(v)")),
    "median_per_key": (f"{KEYED} DOUBLE", per_key("PERCENTILE(v, 0.5)")),
    "window_join": (
        f"{KEYED} BIGINT",
        f"""SELECT l.window_start, l.k, l.v + r.v FROM (SELECT * FROM {tumble("a")}) l
            JOIN (SELECT * FROM {tumble("b")}) r ON l.k = r.k AND {SAME_WINDOW}""",
    ),
}
EXTRA_QUERIES = {
    "hop": (
        f"{KEYED} BIGINT",
        per_key("SUM(v)", "HOP(TABLE a, DESCRIPTOR(ts), INTERVAL '1' SECOND, INTERVAL '4' SECOND)"),
    ),
    "cumulate_by_text": (
        "window_start TIMESTAMP(3), k STRING, x BIGINT, y STRING",
        per_key(
            "COUNT(DISTINCT event_type), MAX('a long string that ends in ' || CAST(v AS STRING))",
            "CUMULATE(TABLE a, DESCRIPTOR(ts), INTERVAL '1' SECOND, INTERVAL '3' SECOND)",
            "'a long key, number ' || CAST(MOD(k, 50) AS STRING)",
        ),
    ),
    "no_key": (
        "window_start TIMESTAMP(3), x BIGINT",
        f"SELECT window_start, SUM(v) FROM {tumble('a')} GROUP BY {WINDOW}",
    ),
    "above_the_mean": (
        f"{KEYED} BIGINT",
        f"""SELECT l.window_start, l.k, l.v FROM (SELECT * FROM {tumble("b")}) l
            JOIN (SELECT {WINDOW}, AVG(v) AS mean FROM {tumble("a")} GROUP BY {WINDOW}) r
            ON {SAME_WINDOW} AND l.v > r.mean""",
    ),
    "top_of_sums": (
        f"{KEYED} BIGINT",
        f"""SELECT window_start, k, x FROM (SELECT *,
              ROW_NUMBER() OVER (PARTITION BY {WINDOW} ORDER BY x DESC, k) AS n
            FROM (SELECT {WINDOW}, k, SUM(v) AS x FROM {tumble("a")} GROUP BY {WINDOW}, k)) WHERE n <= 3""",
    ),
    "no_state": ("ms BIGINT, v BIGINT", "SELECT ms, v FROM a WHERE event_type = 1"),
}


def make_rows(folder, seconds):
    """By table and second, a little out of order. It also saves them, and the static table, in `folder`."""
    chance = random.Random(seconds)
    (folder / "campaigns.csv").write_text("".join(f"{ad},{ad % 100}\n" for ad in range(1000)))
    tables = {}
    for name in "ab":
        tables[name] = [
            [
                f"{second * 1000 + ms + chance.randrange(50)},{chance.randrange(300)},"
                f"{chance.randrange(3)},{chance.randrange(10**6)}"
                for ms in range(0, 1000, 2)
            ]
            for second in range(seconds)
        ]
        (folder / name).write_text("".join(f"{row}\n" for rows in tables[name] for row in rows))
    return tables


def expected_rows(folder, query):
    """Those of `penstock run` over what make_rows saved, sorted."""
    tables = "".join(
        f"{stream_table(name)} WITH ('connector' = 'filesystem', 'path' = '{name}');" for name in "ab"
    )
    done = penstock("run", "--format", "csv", "-e", f"{tables} {CAMPAIGNS}; {query}", cwd=folder)
    assert (done.returncode, done.stderr) == (0, "")
    rows = sorted(done.stdout.splitlines()[1:])
    assert rows
    return rows
