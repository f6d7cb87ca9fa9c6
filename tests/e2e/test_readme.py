"""Runs the commands of the README and the tutorial, changing only the ports, and checks the architecture."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress

from harness import BIN, ROOT, TIMEOUT, lasting_address

README = (ROOT / "README.md").read_text()


def run_blocks(blocks, folder, http, zmq):
    """Runs them in one shell, in a stand-in for the checkout, and returns what each has printed."""
    (folder / "conf").symlink_to(ROOT / "conf")
    (folder / "build/bin").mkdir(parents=True)
    for name, line in {
        "penstock": f'[[ $1 == sql ]] && set -- "$@" --server http://{http}',
        "penstockd": f'set -- "$@" --http {http} --zmq tcp://{zmq} --zmq-pull tcp://127.0.0.1:0',
    }.items():
        (folder / "build/bin" / name).write_text(f'#!/bin/bash\n{line}\nexec "{BIN / name}" "$@"\n')
        (folder / "build/bin" / name).chmod(0o755)
    script = "printf '\\f'\n".join(blocks).replace("127.0.0.1:7460", http).replace("127.0.0.1:7461", zmq)
    with (folder / "printed").open("w") as printed:
        command = ["bash", "-e", "-o", "pipefail", "-c", script]
        shell = subprocess.Popen(command, cwd=folder, stdout=printed, stderr=printed, start_new_session=True)
    try:
        assert shell.wait(2 * TIMEOUT) == 0, (folder / "printed").read_text()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    return (folder / "printed").read_text().split("\f")


def test_the_readmes_producer_closes_a_window_of_its_query(daemon):
    results = daemon.select(re.search(r'penstock sql -e "(.*?)"', README, re.DOTALL)[1])
    producer = re.search(r"```python\n(.*?)```", README, re.DOTALL)[1]
    assert "tcp://127.0.0.1:7462" in producer
    producer = producer.replace("tcp://127.0.0.1:7462", daemon.zmq_pull)
    subprocess.run([sys.executable, "-c", producer], check=True, timeout=TIMEOUT)
    assert results.rows(1) == [["2024-01-31 09:00:00.000", 7, 2.0]]


def test_the_readmes_file_gives_the_same_counts_with_and_without_the_daemon(daemon, tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", README[README.index("## Your own file") :], re.DOTALL)
    addresses = (url.partition("://")[2] for url in (daemon.url, daemon.zmq))
    alone, streamed = run_blocks(blocks, tmp_path, *addresses)
    days = re.findall(r"(2013\S+ \S+) +(\d+)", alone)
    assert sum(int(flights) for _, flights in days) == 6099
    assert (daemon.files / "daily.csv").read_text().splitlines() == list(map(",".join, days))
    assert 'waiting_for          more rows from table "flights"' in streamed and "UnkeyedReduce" in streamed


def test_the_tutorial_prints_what_it_says(tmp_path):
    tutorial = (ROOT / "docs/tutorial.md").read_text()
    steps = re.findall(r"```sh\n(.*?)```(?:\n\n```text\n(.*?)```)?", tutorial, re.DOTALL)
    printed = run_blocks([commands for commands, _ in steps], tmp_path, lasting_address(), lasting_address())
    for (_, shown), text in zip(steps, printed, strict=True):
        pattern = "(.*\n)*".join(map(re.escape, (shown or "...\n").split("...\n")))
        assert re.fullmatch(pattern, text), text
    assert "stopped" in (tmp_path / "penstockd.log").read_text()


def test_every_link_of_the_manual_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
                assert anchor in slugs, (page, path, anchor)


def test_the_files_that_the_architecture_names_exist():
    named = re.findall(r"`([\w/]+\.(?:h|cc))`", (ROOT / "docs" / "architecture.md").read_text())
    layers = ("dsl", "engine", "ingress", "memory", "planner", "server")
    sources = [str(path) for layer in layers for path in (ROOT / layer).rglob("*")]
    assert len(named) > 40
    assert [name for name in named if not any(source.endswith("/" + name) for source in sources)] == []
