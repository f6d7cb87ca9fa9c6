"""Each engine's `prepare` does what is not to be timed, and returns what is."""

from bench import machine
from bench.context import Context
from bench.engines import flink, penstock
from bench.store import Case
from bench.timing import Run


def prepare(context: Context, case: Case, engine: str) -> Run:
    """Any engine but Flink. A peer is imported only here, since it may not be installed."""
    name, source = engine.split("-")
    if name == "duckdb":
        from bench.engines import duckdb_peer

        return duckdb_peer.prepare(context.store, case, source)
    if name == "polars":
        from bench.engines import polars_peer

        return polars_peer.prepare(context.store, case, source)
    if source == "sort":
        return penstock.prepare(context, case, "packed", "engine.grouping=sort")
    return penstock.prepare(context, case, source)


def version(peer: str) -> str:
    return flink.version() if peer == "flink" else machine.package_version(peer)
