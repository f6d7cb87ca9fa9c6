"""Runs the suites that were asked for, and prints their reports."""

import signal
import sys
import tempfile
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from bench import BenchError, chart, engines, knob_chart, machine
from bench.context import Context
from bench.options import Options, parse
from bench.provision import provision
from bench.results import Results, RunInfo
from bench.store import Store
from bench.suites import SUITES


def print_reports(results: Results, suites: Iterable[str]) -> None:
    for name in suites:
        runs = results.runs(name)
        if not runs:
            continue
        print(f"## {name}: {SUITES[name].summary}\n")
        for run in runs:
            print(f"- {run.started}. {run.hardware}. {run.versions}. {run.parameters}.")
        if results.mixes_runs(name):
            print("\nSome of these ratios span several runs, and a machine can change pace between runs.")
        print("\n" + "\n\n".join(SUITES[name].report(results.experiments(name))) + "\n", flush=True)


def measure(options: Options, results: Results) -> None:
    programs = options.bin.resolve() if options.bin else provision(options)
    versions = [machine.penstock_version(programs / "penstock"), *map(engines.version, options.peers)]
    started = datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S UTC")
    run = RunInfo(started, machine.hardware(), ", ".join(versions), options.describe())
    with tempfile.TemporaryDirectory(prefix="penstock-bench-") as folder:
        store = Store(Path(folder).resolve(), programs / "penstock")
        for name in options.suites:
            SUITES[name].measure(Context(name, options, programs, store, results, run))
            print_reports(results, [name])


def main() -> None:
    options = parse({name: suite.summary for name, suite in SUITES.items()})
    results = Results()
    if options.json and options.json.exists():
        results.read(options.json)
    for path in options.report:
        results.read(path)
    if options.json:
        results.write(options.json)
    if options.report:
        print_reports(results, options.suites)
    else:
        measure(options, results)
    if options.chart:
        options.chart.write_text(chart.draw(results))
    if options.knob_chart:
        options.knob_chart.write_text(knob_chart.draw(results))


if __name__ == "__main__":
    # Like Ctrl-C, so that daemons are stopped and gigabytes of rows removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        main()
    except (BenchError, OSError, ModuleNotFoundError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("interrupted")
