"""The harness of scripts/bench, on tiny inputs and with no peers. No timing is asserted."""

import json
import os
import shlex
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from harness import BIN, ROOT

TOOLS = BIN.parent / "tests" / "bin"
TINY = ["--rows", 4000, "--keys", 50, "--runs", 1, "--load-seconds", 0, "--paced-windows", 1]


@pytest.fixture
def bench(tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()

    def run(*arguments, programs=BIN, status=0):
        command = [sys.executable, "-m", "bench", "--bin", programs, *TINY, *arguments]
        command += ["--set", "memory.dram.bandwidth=10GB/s"]  # Measuring it takes time.
        environment = os.environ | {"PYTHONPATH": str(ROOT / "tests" / "benchmarks"), "TMPDIR": str(scratch)}
        done = subprocess.run(
            list(map(str, command)),
            capture_output=True,
            text=True,
            env=environment,
            cwd=tmp_path,
            timeout=300,
        )
        assert done.returncode == status, done.stderr
        assert not list(scratch.iterdir())
        return done

    return run


def measured(path):
    return {
        (one["suite"], one["experiment"], one["case"], one["variant"]): one["figures"]
        for one in json.loads(path.read_text())["measurements"]
    }


def wrapped(folder, program, script):
    """A folder of the real programs, but with a bash script in place of `program`, which it has as $real."""
    programs = folder / "build" / "bin"
    tools = folder / "build" / "tests" / "bin"
    for real, place in [
        (BIN / "penstock", programs),
        (BIN / "penstockd", programs),
        (TOOLS / "replay_rows", tools),
    ]:
        place.mkdir(parents=True, exist_ok=True)
        if real.name == program:
            (place / program).write_text(f"#!/bin/bash\nreal={shlex.quote(str(real))}\n{script}\n")
            (place / program).chmod(0o755)
        else:
            (place / real.name).symlink_to(real)
    return programs


def test_the_ten_workloads_agree_with_their_models(bench, tmp_path):
    report = bench("peers", "--json", "all.json", "--chart", "chart.svg").stdout
    found = measured(tmp_path / "all.json")
    assert len(found) == 10 * 4
    assert found["peers", "rates", "window_join", "penstock-json"]["rows"] == 8000
    assert all(figures["peak_bytes"] > 0 for figures in found.values())
    assert "| power_grid |" in report
    assert "DuckDB" not in report
    labels = [element.text for element in ElementTree.parse(tmp_path / "chart.svg").iter()]
    assert {"ysb", "power_grid", "Penstock, packed"} <= set(labels)


def test_every_application_runs_and_has_results(bench, tmp_path):
    report = bench("apps", "--app-rows", "10k", "--json", "all.json").stdout
    found = {key[2]: figures for key, figures in measured(tmp_path / "all.json").items()}
    assert len(found) == 14
    assert all(figures["results"] > 0 for figures in found.values())
    assert found["q0"]["results"] == found["q8"]["rows"] == 10_000
    assert "| spike_detection | 10,000 |" in report


def test_an_applications_digest_ignores_order_and_spelling_alone(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tests" / "benchmarks")
    from bench.apps.output import digest_files

    def digest(*parts):
        paths = [tmp_path / str(number) for number in range(len(parts))]
        for path, part in zip(paths, parts, strict=True):
            path.write_text(part)
        return digest_files(paths, ["STRING", "DECIMAL(9, 3)", "DOUBLE", "TIMESTAMP_LTZ(3)"])

    first, second = "a b,1000.000,1e7,2024-01-01 09:00:00.500\n", "c,0.125,0.5,2024-01-01 09:00:01.000\n"
    answer = digest(first + second)
    assert answer == digest(second, '"a b",1E+3,1.0E7,"2024-01-01 09:00:00.5Z"\n')
    assert answer != digest(first + first)
    for old, new in [("c", "d"), ("0.125", "0.126"), ("0.5", "0.50001"), (":01.000", ":01.001")]:
        assert answer != digest(first + second.replace(old, new))


def test_hop_and_tumble_agree_with_their_model(bench, tmp_path):
    assert "| Cost of a HOP of 60 slides | 4 |" in bench("hop", "--rows", 6000).stdout
    programs = wrapped(tmp_path, "penstock", """exec "$real" "${@//", INTERVAL '60'"/", INTERVAL '59'"}\"""")
    assert "wrong answer from Penstock" in bench("hop", programs=programs, status=1).stderr


def test_the_figures_on_hybrid_memory_say_what_is_emulated(bench, tmp_path):
    emulated = ["--set", "memory.hbm.mode=emulate", "--workloads", "topk_per_key", "--paced-windows", 2]
    report = bench("hbm", "knob", *emulated, "--knob-chart", "knob.svg").stdout
    assert "HBM: emulated" in report
    assert report.count("| topk_per_key, 1 |") == 2
    assert "| Delayed watermarks: at first |" in report
    labels = "".join(ElementTree.parse(tmp_path / "knob.svg").getroot().itertext())
    assert "HBM is emulated, of 32 MiB" in labels


def test_the_log_is_measured_against_none(bench):
    assert "| Rows per CPU-second that are left | 1 |" in bench("log", "--load-seconds", 0.01).stdout


def test_suites_that_run_apart_add_up_to_one_report(bench, tmp_path):
    one = ["--workloads", "sum_per_key", "--json", "all.json"]
    printed = bench("scaling", "paper", *one).stdout + bench("keys", "memory", *one).stdout
    assert {key[0] for key in measured(tmp_path / "all.json")} == {"scaling", "paper", "keys", "memory"}
    assert bench("--report", "all.json").stdout == printed


def test_the_daemon_is_fed_at_its_top_rate_and_then_paced(bench, tmp_path):
    report = bench("daemon", "--workloads", "avg_all", "--json", "all.json").stdout
    found = measured(tmp_path / "all.json")
    receivers = [figures for key, figures in found.items() if key[1] == "intake"]
    assert [figures["bytes"] for figures in receivers] == [3 * 2000 * 24] * 3
    assert found["daemon", "load", "avg_all", "paced"]["delays"] == 1
    assert "| 99th-percentile output delay | 1 |" in report


@pytest.mark.parametrize(
    "old, new",
    [
        ("SUM(v)", "SUM(v) + 0.5"),
        # The count of rows and the sum of their values stay right in these two.
        ("window_start, k, SUM", "window_start, k - 1, SUM"),
        ("SELECT window_start,", "SELECT window_end,"),
    ],
)
def test_a_wrong_answer_ends_the_run_unrecorded(bench, tmp_path, old, new):
    programs = wrapped(tmp_path, "penstock", f'exec "$real" "${{@//"{old}"/"{new}"}}"')
    done = bench("peers", "--workloads", "sum_per_key", "--json", "all.json", programs=programs, status=1)
    assert "wrong answer from Penstock for sum_per_key" in done.stderr
    assert done.stdout == ""
    assert measured(tmp_path / "all.json") == {}


def test_a_wrong_answer_from_the_daemon_is_caught(bench, tmp_path):
    zero_the_last_value = '{ head -c -8 "$7"; head -c 8 /dev/zero; } > changed'
    programs = wrapped(
        tmp_path, "replay_rows", zero_the_last_value + '; exec "$real" "${@:1:6}" changed "$8"'
    )
    done = bench("daemon", "--workloads", "sum_per_key", programs=programs, status=1)
    assert "wrong answer from penstockd for sum_per_key" in done.stderr


def test_ratios_are_to_the_faster_peer(bench, tmp_path):
    def results(name, cpu_seconds):
        run = {"started": name, "hardware": "", "versions": "", "parameters": ""}
        place = {"suite": "peers", "experiment": "rates", "run": 0}
        measurements = [
            place
            | {"case": case, "variant": variant}
            | {"figures": {"rows": 10**6, "cpu_seconds": seconds, "wall_seconds": 1, "peak_bytes": 1}}
            for case, variant, seconds in cpu_seconds
        ]
        (tmp_path / name).write_text(json.dumps({"runs": [run], "measurements": measurements}))
        return name

    first = results(
        "first", [("ysb", "penstock-csv", 99), ("ysb", "duckdb-csv", 9), ("ysb", "polars-csv", 20)]
    )
    second = results(
        "second", [("ysb", "penstock-csv", 1), ("avg_all", "penstock-csv", 2), ("avg_all", "polars-csv", 2)]
    )
    report = bench("--report", first, second).stdout
    assert "| 2 | 3.00× | ≥ 2.50×: met | 1.00× (avg_all) | ≥ 1.50×: **missed** |" in report
    assert "several runs" in report


def test_mistakes_are_named_and_a_foreign_file_is_left_alone(bench, tmp_path):
    assert "there is no 'spark'" in bench("--engines", "penstock,spark", status=2).stderr
    assert "there is no suite 'pears'" in bench("pears", status=2).stderr
    (tmp_path / "other.json").write_text("[1]")
    assert "does not hold results" in bench("--json", "other.json", status=1).stderr
    assert (tmp_path / "other.json").read_text() == "[1]"
