"""Polars, on CSV files or on frames that it holds in memory before the clock starts."""

from collections.abc import Callable

import numpy as np
import polars as pl  # type: ignore[import-not-found, unused-ignore]

from bench.store import Case, Store
from bench.tables import Table
from bench.timing import Run, time_function

W = (pl.col("ms") // 1000).alias("w")
V = pl.col("v")


def ysb(ads: pl.LazyFrame, campaigns: pl.LazyFrame) -> pl.LazyFrame:
    shown = ads.filter(pl.col("event_type") == 0).join(campaigns, on="ad_id")
    return shown.group_by(W, "campaign_id").agg(x=pl.len())


def windowed_filter(a: pl.LazyFrame, b: pl.LazyFrame) -> pl.LazyFrame:
    means = a.group_by(W).agg(mean=V.mean())
    return b.with_columns(W).join(means, on="w").filter(V.gt(pl.col("mean"))).select("k", x=V)


def window_join(lhs: pl.LazyFrame, rhs: pl.LazyFrame) -> pl.LazyFrame:
    return lhs.with_columns(W).join(rhs.with_columns(W), on=["w", "k"]).select("k", x=V + pl.col("v_right"))


def power_grid(plugs: pl.LazyFrame) -> pl.LazyFrame:
    each = plugs.group_by(W, "house", "plug").agg(p=pl.col("watts").mean())
    everything = plugs.group_by(W).agg(g=pl.col("watts").mean())
    high = each.join(everything, on="w").filter(pl.col("p") > pl.col("g"))
    return high.group_by("w", "house").agg(x=pl.len()).group_by("w").agg(pl.col("x").top_k(3)).explode("x")


QUERIES: dict[str, Callable[..., pl.LazyFrame]] = {
    "ysb": ysb,
    "topk_per_key": lambda a: a.group_by(W, "k").agg(x=V.top_k(3)).explode("x"),
    "sum_per_key": lambda a: a.group_by(W, "k").agg(x=V.sum()),
    "median_per_key": lambda a: a.group_by(W, "k").agg(x=V.median()),
    "avg_per_key": lambda a: a.group_by(W, "k").agg(x=V.mean()),
    "avg_all": lambda a: a.group_by(W).agg(x=V.mean()),
    "unique_count_per_key": lambda a: a.group_by(W, "k").agg(x=V.n_unique()),
    "windowed_filter": windowed_filter,
    "window_join": window_join,
    "power_grid": power_grid,
}


def prepare(store: Store, case: Case, source: str) -> Run:
    def frame(table: Table) -> pl.LazyFrame:
        if source == "csv":
            schema = dict.fromkeys(table.fields, pl.Int64)
            return pl.scan_csv(store.file(table, "csv"), has_header=False, schema=schema)
        return pl.DataFrame({name: np.ascontiguousarray(table.rows[name]) for name in table.fields}).lazy()

    results = QUERIES[case.workload.name](*map(frame, case.tables))
    totals = results.select(pl.len(), pl.col("x").cast(pl.Float64).sum())

    def query() -> None:
        rows, sum_of_x = totals.collect().row(0)
        case.answer.check_totals(f"Polars for {case.workload.name}", rows, sum_of_x)

    return lambda: time_function(query)
