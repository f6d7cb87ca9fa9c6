"""DuckDB, on CSV files or on tables that it holds in memory before the clock starts."""

import duckdb  # type: ignore[import-not-found, unused-ignore]
import numpy as np
import pyarrow  # type: ignore[import-not-found, import-untyped, unused-ignore]

from bench.store import Case, Store
from bench.timing import Run, time_function


def per_key(aggregate: str) -> str:
    return f"SELECT ms // 1000 w, k, {aggregate} x FROM a GROUP BY w, k"


QUERIES = {
    "ysb": """SELECT ms // 1000 w, campaign_id, count(*) x FROM ads JOIN campaigns USING (ad_id)
              WHERE event_type = 0 GROUP BY ALL""",
    "topk_per_key": per_key("unnest(max(v, 3))"),
    "sum_per_key": per_key("sum(v)"),
    "median_per_key": per_key("median(v)"),
    "avg_per_key": per_key("avg(v)"),
    "avg_all": "SELECT ms // 1000 w, avg(v) x FROM a GROUP BY w",
    "unique_count_per_key": per_key("count(DISTINCT v)"),
    "windowed_filter": """SELECT k, v x FROM b JOIN (SELECT ms // 1000 w, avg(v) mean FROM a GROUP BY w)
                          ON ms // 1000 = w AND v > mean""",
    "window_join": """SELECT l.k, l.v + r.v x FROM lhs l
                      JOIN rhs r ON l.k = r.k AND l.ms // 1000 = r.ms // 1000""",
    "power_grid": """SELECT w, house, count(*) x
                     FROM (SELECT ms // 1000 w, house, plug, avg(watts) p FROM plugs GROUP BY ALL)
                     JOIN (SELECT ms // 1000 w, avg(watts) g FROM plugs GROUP BY w) USING (w)
                     WHERE p > g GROUP BY w, house
                     QUALIFY row_number() OVER (PARTITION BY w ORDER BY x DESC, house) <= 3""",
}


def prepare(store: Store, case: Case, source: str) -> Run:
    database = duckdb.connect(config={"temp_directory": str(store.folder / "duckdb")})
    database.execute("SET enable_progress_bar = false")
    for table in case.tables:
        if source == "csv":
            columns = dict.fromkeys(table.fields, "BIGINT")
            path = str(store.file(table, "csv")).replace("'", "''")
            reader = f"read_csv('{path}', columns = {columns}, header = false, auto_detect = false)"
            database.execute(f"CREATE VIEW {table.name} AS FROM {reader}")
        else:
            arrays = {name: np.ascontiguousarray(table.rows[name]) for name in table.fields}
            database.register("given", pyarrow.table(arrays))
            database.execute(f"CREATE TABLE {table.name} AS FROM given")
            database.unregister("given")

    def query() -> None:
        totals = f"SELECT count(*), sum(x) FROM ({QUERIES[case.workload.name]})"
        rows, sum_of_x = database.execute(totals).fetchall()[0]
        case.answer.check_totals(f"DuckDB for {case.workload.name}", rows, float(sum_of_x or 0))

    return lambda: time_function(query)
