"""What the watermark and a flush release, on tables that never end."""

import pytest
from harness import wait_for

COLUMNS = "(s BIGINT, k INT, ts AS TO_TIMESTAMP_LTZ(s, 0), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)"
TABLES = ";".join(
    f"CREATE TABLE {name} {COLUMNS} WITH ('scan.watermark.idle-timeout' = '0')" for name in "ab"
)
WINDOW = "window_start, window_end"


def tumbled(table):
    return f"TUMBLE(TABLE {table}, DESCRIPTOR(ts), INTERVAL '10' SECOND)"


def maxima(table):
    return f"SELECT MAX(s) AS s, window_time AS ts FROM {tumbled(table)} GROUP BY {WINDOW}, window_time"


@pytest.mark.parametrize(
    "query",
    [
        f"WITH u AS (SELECT s, ts FROM a UNION ALL SELECT s, ts FROM b) {maxima('u')}",
        f"WITH u AS ({maxima('a')} UNION ALL {maxima('b')}) {maxima('u')}",
        "SELECT a.s FROM a LEFT JOIN b ON a.k = b.k AND b.ts BETWEEN a.ts - INTERVAL '3' SECOND AND a.ts",
    ],
)
def test_flushing_every_input_releases_the_last_results_of_each_turn(daemon, query):
    daemon.sql(TABLES)
    results = daemon.select(query)
    for start in (0, 100, 200):
        daemon.post_rows("a", f"{start + 5},1\n{start + 35},1\n", flush=True)
        daemon.post_rows("b", f"{start + 4},1\n", flush=True)
        assert sorted(row[0] for row in results.rows(2)) == [start + 5, start + 35]
    assert daemon.metric("penstock_late_rows_total") == 0


@pytest.mark.parametrize("later_keys", [1, 2000])
def test_a_range_frame_frees_a_burst_of_keys(daemon, later_keys):
    daemon.sql(f"""{TABLES}; CREATE TABLE out (n BIGINT) WITH ('connector' = 'blackhole');
        SET 'pipeline.name' = 'j'; INSERT INTO out
        SELECT COUNT(*) OVER (PARTITION BY k ORDER BY ts RANGE INTERVAL '10' SECOND PRECEDING) FROM a""")
    daemon.post_rows("a", "".join(f"{1 + key // 100_000},{key}\n" for key in range(300_000)) + "5,0\n")
    burst = daemon.metric("penstock_state_bytes", query="j")
    for second in range(5, 130, 5):
        daemon.post_rows("a", "".join(f"{second},{key}\n" for key in range(later_keys)))
    wait_for(lambda: daemon.metric("penstock_state_bytes", query="j") < burst / 4, "the state to be freed")


def post_each(daemon, table, *rows):
    daemon.post_rows(table, "".join(f"{second},{key}\n" for second, key in rows))


def test_a_window_with_an_offset_closes_at_its_own_end(daemon):
    daemon.sql(TABLES.replace(" - INTERVAL '1' SECOND", ""))
    windows = tumbled("a").replace("SECOND", "SECOND, INTERVAL '3' SECOND")
    results = daemon.select(f"SELECT SECOND(window_end), COUNT(*) FROM {windows} GROUP BY {WINDOW}")
    post_each(daemon, "a", (4, 1), (12, 1), (14, 1))
    assert results.rows(1) == [[13, 2]]
    post_each(daemon, "a", (22, 1), (24, 1))
    assert results.rows(1) == [[23, 2]]
    daemon.post_rows("a", "", flush=True)
    assert results.rows(1) == [[33, 1]]


def test_an_outer_join_pads_no_row_whose_match_is_yet_to_come(daemon):
    daemon.sql(TABLES)
    results = daemon.select(f"""SELECT l.k, r.s FROM {tumbled("a")} l LEFT JOIN {tumbled("b")} r
        ON l.k = r.k AND l.window_start = r.window_start AND l.window_end = r.window_end""")
    post_each(daemon, "a", (1, 1), (1, 2), (15, 3))
    post_each(daemon, "b", (4, 1))
    for table in "ab":
        daemon.post_rows(table, "", flush=True)
    assert sorted(results.rows(3), key=str) == [[1, 4], [2, None], [3, None]]
