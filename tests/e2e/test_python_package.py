"""The Python package as it is installed, and its page of the manual."""

import os
import re
import subprocess
import sys

import pytest
from harness import ROOT, TIMEOUT

SOURCE = ROOT / "ingress" / "python"


def files_of(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if "__pycache__" not in path.parts}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    target, before = tmp_path_factory.mktemp("site"), files_of(SOURCE)
    flags = ["--quiet", "--no-index", "--no-build-isolation", "--no-cache-dir", "--target", target]
    subprocess.run([sys.executable, "-m", "pip", "install", *flags, SOURCE], check=True, timeout=4 * TIMEOUT)
    assert files_of(SOURCE) == before
    return target


def run(installed, program, *flags):
    command, environment = (
        [sys.executable, *flags, "-c", program],
        os.environ | {"PYTHONPATH": str(installed)},
    )
    done = subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=TIMEOUT, check=False
    )
    assert done.returncode == 0, done.stderr
    return done


def test_it_is_typed_and_has_the_projects_version(installed):
    assert files_of(installed / "penstock") == files_of(SOURCE / "penstock")
    assert (installed / "penstock" / "py.typed").exists()
    version = re.search(r"project\(Penstock VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert (installed / f"penstock-{version}.dist-info").is_dir()
    assert run(installed, "import penstock; print(penstock.__version__)").stdout == f"{version}\n"


def test_the_manuals_examples_print_what_it_says(installed, daemon):
    page = (ROOT / "docs" / "python.md").read_text()
    program, output = (
        "".join(re.findall(rf"```{kind}\n(.*?)```", page, re.DOTALL)) for kind in ("python", "text")
    )
    assert program.count("://") == 1
    assert run(installed, program.replace("http://127.0.0.1:7460", daemon.url)).stdout == output


def test_the_standard_library_is_enough_and_a_forgotten_producer_is_closed_at_exit(installed, daemon):
    program = f"""if True:
        import penstock
        db = penstock.Client({daemon.url!r})
        for needs_more in (lambda: penstock.Producer({daemon.zmq!r}, "t"), db.query("SHOW JOBS").to_pandas):
            try:
                needs_more()
            except ModuleNotFoundError as error:
                print(error)
        db.producer("t").send([(1,), (2,)])
        db.producer("nobody_reads").send((1,))"""
    daemon.sql("CREATE TABLE t (n INT) WITH ('format' = 'packed'); CREATE TABLE nobody_reads (n INT)")
    results = daemon.select("SELECT n FROM t")
    done = run(installed, program, "-S")
    assert re.findall("pip install (.*)", done.stdout) == ["pyzmq", "pandas"]
    assert results.rows(2) == [[1], [2]]
    assert "accepted 0, rejected 0, unread 1" in done.stderr
