"""StreamBox-HBM's ten benchmarks. Each query gives its window's start, its key if it has one, and `x`."""

from collections.abc import Callable
from dataclasses import dataclass

from bench import models
from bench.tables import Columns


@dataclass(frozen=True)
class Workload:
    tables: tuple[str, ...]
    model: Callable[..., Columns]  # Takes a Window of each stream.
    sql: str  # Views, then the query. $key stands for the key columns of the first table.
    flink_sql: str | None = None  # Only where Flink cannot run `sql`.

    @property
    def name(self) -> str:
        return self.model.__name__


def tumble(table: str) -> str:
    return f"TABLE(TUMBLE(TABLE {table}, DESCRIPTOR(ts), INTERVAL '1' SECOND))"


WINDOW = "window_start, window_end"
SAME_WINDOW = "l.window_start = r.window_start AND l.window_end = r.window_end"
COUNT_SHOWN = (
    f"SELECT window_start, campaign_id, COUNT(*) AS x FROM {tumble('shown')} GROUP BY {WINDOW}, campaign_id"
)


def per_key(model: Callable[..., Columns], aggregate: str) -> Workload:
    sql = f"SELECT window_start, $key, {aggregate} AS x FROM {tumble('a')} GROUP BY {WINDOW}, $key"
    return Workload(("a",), model, sql)


WORKLOADS = {
    workload.name: workload
    for workload in [
        Workload(
            ("ads", "campaigns"),
            models.ysb,
            f"""CREATE TEMPORARY VIEW shown AS SELECT e.ts, c.campaign_id FROM ads e
                  JOIN campaigns c ON e.ad_id = c.ad_id WHERE e.event_type = 0;
                {COUNT_SHOWN}""",
            # Flink cannot window the join of a stream and a file, so it is spared the join.
            f"""CREATE TEMPORARY VIEW shown AS SELECT ts, MOD(ad_id, 100) AS campaign_id FROM ads
                  WHERE event_type = 0;
                {COUNT_SHOWN}""",
        ),
        Workload(
            ("a",),
            models.topk_per_key,
            f"""SELECT window_start, $key, v AS x FROM (SELECT *, ROW_NUMBER() OVER
                  (PARTITION BY {WINDOW}, $key ORDER BY v DESC) AS n FROM {tumble("a")}) WHERE n <= 3""",
        ),
        per_key(models.sum_per_key, "SUM(v)"),
        per_key(models.median_per_key, "PERCENTILE(v, 0.5)"),
        per_key(models.avg_per_key, "AVG(CAST(v AS DOUBLE))"),
        Workload(
            ("a",),
            models.avg_all,
            f"SELECT window_start, AVG(CAST(v AS DOUBLE)) AS x FROM {tumble('a')} GROUP BY {WINDOW}",
        ),
        per_key(models.unique_count_per_key, "COUNT(DISTINCT v)"),
        Workload(
            ("a", "b"),
            models.windowed_filter,
            f"""SELECT l.window_start, l.k, l.v AS x FROM (SELECT * FROM {tumble("b")}) l
                  JOIN (SELECT {WINDOW}, AVG(CAST(v AS DOUBLE)) AS mean
                        FROM {tumble("a")} GROUP BY {WINDOW}) r
                  ON {SAME_WINDOW} AND l.v > r.mean""",
        ),
        Workload(
            ("lhs", "rhs"),
            models.window_join,
            f"""SELECT l.window_start, l.k, l.v + r.v AS x FROM (SELECT * FROM {tumble("lhs")}) l
                  JOIN (SELECT * FROM {tumble("rhs")}) r ON l.k = r.k AND {SAME_WINDOW}""",
        ),
        Workload(
            ("plugs",),
            models.power_grid,
            f"""CREATE TEMPORARY VIEW high AS SELECT l.window_start, l.window_end, l.house FROM
                  (SELECT {WINDOW}, house, plug, AVG(CAST(watts AS DOUBLE)) AS p
                   FROM {tumble("plugs")} GROUP BY {WINDOW}, house, plug) l
                  JOIN (SELECT {WINDOW}, AVG(CAST(watts AS DOUBLE)) AS g
                        FROM {tumble("plugs")} GROUP BY {WINDOW}) r
                  ON {SAME_WINDOW} AND l.p > r.g;
                SELECT window_start, house, x FROM (SELECT *, ROW_NUMBER() OVER
                  (PARTITION BY {WINDOW} ORDER BY x DESC, house) AS n
                  FROM (SELECT {WINDOW}, house, COUNT(*) AS x FROM high GROUP BY {WINDOW}, house))
                WHERE n <= 3""",
        ),
    ]
}
PER_KEY = [name for name, workload in WORKLOADS.items() if "$key" in workload.sql]
