import csv
import os
import re
import subprocess

from harness import BIN, ROOT


def test_demo_shows_each_airports_delays_and_the_memory_metrics():
    done = subprocess.run(
        [ROOT / "scripts" / "demo"],
        env=os.environ | {"PENSTOCK_BIN": str(BIN)},
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    delays = {}
    with (ROOT / "conf" / "demo" / "flights.csv").open() as flights:
        for flight in csv.DictReader(flights):
            delays.setdefault((f"2013-01-0{flight['day']}", flight["origin"]), []).append(flight["dep_delay"])
    expected = [
        (*key, str(len(all_)), str(all_.count("NA")), str(max(int(delay) for delay in all_ if delay != "NA")))
        for key, all_ in delays.items()
    ]
    shown = re.findall(r"^(2013\S+) +(\w+) +(\d+) +(\d+) +\S+ +(\d+)$", done.stdout, re.MULTILINE)
    assert sorted(shown) == sorted(expected)
    assert "KeyedReduce" in done.stdout
    assert re.search(r'^penstock_hbm_used_bytes\{backend="emulated"\} [1-9]', done.stdout, re.MULTILINE)
