"""Installs and builds what a run needs beyond NumPy, which scripts/bench has put in this venv."""

import subprocess
import sys
from pathlib import Path

from bench import ROOT, BenchError
from bench.options import Options

PEER_PACKAGES = {"duckdb": ["duckdb==2.0.1", "pyarrow==27.0.0"], "polars": ["polars==2.2.0"]}


def micro_benchmarks() -> list[str]:
    return sorted(source.stem for source in (ROOT / "tests" / "benchmarks").glob("*_benchmark.cc"))


def run_aloud(*command: object) -> None:
    words = [str(word) for word in command]
    if subprocess.run(words, stdout=sys.stderr, check=False).returncode != 0:
        raise BenchError(f"{' '.join(words)} failed")


def install_missing(*packages: str) -> None:
    run_aloud("bash", "-ec", 'source "$0"; install_missing "$@"', ROOT / "scripts/lib/packages.sh", *packages)


def provision(options: Options) -> Path:
    """Returns the folder of the programs."""
    if packages := [package for peer in options.peers for package in PEER_PACKAGES.get(peer, [])]:
        run_aloud(sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *packages)
    if "flink" in options.peers:
        install_missing("default-jdk-headless", "maven")
    targets = ["all"]
    if "micro" in options.suites:
        install_missing("libbenchmark-dev", "libhwy-dev")
        targets += micro_benchmarks()
    run_aloud(ROOT / "scripts/build", "release", *targets)
    return ROOT / "build" / "bin"
