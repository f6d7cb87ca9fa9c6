"""A suite is a module with `measure`, and `report`, which turns its experiments into Markdown blocks."""

from collections.abc import Callable
from dataclasses import dataclass

from bench.context import Context
from bench.results import Grid
from bench.suites import apps, daemon, hbm, hop, keys, knob, log, memory, micro, paper, peers, scaling


@dataclass(frozen=True)
class Suite:
    summary: str
    measure: Callable[[Context], None]
    report: Callable[[dict[str, Grid]], list[str]]


SUITES = {
    "peers": Suite("the ten workloads on each engine and format", peers.measure, peers.report),
    "apps": Suite("NEXMark's queries and BriskStream's applications", apps.measure, apps.report),
    "hop": Suite("a HOP of 60 slides against TUMBLE", hop.measure, hop.report),
    "scaling": Suite("two workers against one, and the serial share", scaling.measure, scaling.report),
    "paper": Suite("the paper's Figures 2 and 11", paper.measure, paper.report),
    "keys": Suite("few, many, skewed, string and two-column keys", keys.measure, keys.report),
    "memory": Suite("peak memory as streams and windows grow", memory.measure, memory.report),
    "daemon": Suite("top rates and output delay over ZeroMQ", daemon.measure, daemon.report),
    "log": Suite("the cost of a table's log", log.measure, log.report),
    "hbm": Suite("the paper's Figures 7 to 9, on HBM if there is any", hbm.measure, hbm.report),
    "knob": Suite("the paper's Figure 10, likewise", knob.measure, knob.report),
    "micro": Suite("the Google Benchmark cases", micro.measure, micro.report),
}
