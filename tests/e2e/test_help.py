"""--help and its examples, what a mistyped command line is told, and shell completion."""

import os
import pty
import re
import select
import shlex
import shutil
import subprocess

import pytest
from harness import BIN, ROOT, TIMEOUT, penstock

COMMANDS = ["run", "sql", "send", "infer", "keygen", "completion"]


def run(line):
    program, *arguments = line.split()
    return subprocess.run([BIN / program, *arguments], capture_output=True, text=True, check=False)


def examples(command):
    return run(f"{command} --help").stdout.split("\nExamples:\n")[1]


def test_every_command_is_covered_here():
    listed = penstock("--help").stdout.split("Subcommands:\n")[1].split("\n\n")[0]
    assert re.findall(r"^  (\w+)", listed, re.MULTILINE) == COMMANDS


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_examples_run(command, daemon, tmp_path):
    script = examples(f"penstock {command}")
    assert f"penstock {command}" in script
    script = script.replace("http://127.0.0.1:7460", daemon.url).replace("tcp://127.0.0.1:7461", daemon.zmq)
    flights = (ROOT / "conf" / "demo" / "flights.csv").read_text().splitlines(keepends=True)
    (tmp_path / "flights.csv").write_text("".join(flights[:1200]))
    prelude = f"""set -e -o pipefail
        penstock() {{
          if [[ $1 == sql && $* != *--server* ]]; then set -- "$@" --server {daemon.url}; fi
          {shlex.quote(str(BIN / "penstock"))} "$@"
        }}"""
    done = subprocess.run(
        ["bash", "-c", prelude + "\n" + script],
        input=b"",
        capture_output=True,
        cwd=tmp_path,
        timeout=TIMEOUT,
        check=False,
    )
    assert done.returncode == 0, done.stderr


def test_the_daemons_examples_start_it(tmp_path):
    shutil.copy(ROOT / "conf" / "penstock.toml", tmp_path)
    lines = [words for line in examples("penstockd").splitlines() if (words := shlex.split(line, True))]
    assert lines
    for program, *arguments in lines:
        free = [re.sub(r":\d+$", ":0", argument) for argument in arguments]
        for key, scheme in {"http": "", "zmq": "tcp://", "zmq_pull": "tcp://"}.items():
            free += ["--set", f"endpoints.{key}={scheme}127.0.0.1:0"]
        free += ["--set", "memory.dram.bandwidth=10GB/s"]
        with subprocess.Popen([BIN / program, *free], stderr=subprocess.PIPE, cwd=tmp_path) as process:
            try:
                assert any(b"ready" in line.split() for line in process.stderr)
            finally:
                process.kill()


@pytest.mark.parametrize(
    ("line", "complaint", "hint"),
    [
        ("penstock infre x.csv", 'penstock has no command "infre"', 'did you mean "infer"?'),
        ("penstock help", 'no command "help"', 'did you mean "--help"?'),
        ("penstock frobnicate", 'no command "frobnicate"', "see penstock --help"),
        ("penstock --verison", 'no flag "--verison"', 'did you mean "--version"?'),
        ("penstock run --fromat csv -e ;", 'penstock run has no flag "--fromat"', 'did you mean "--format"?'),
        ("penstock run --formt=csv x.sql", 'no flag "--formt"', 'did you mean "--format"?'),
        ("penstock infer --tabel t", 'no flag "--tabel"', 'did you mean "--table"?'),
        ("penstock infer --prod x.csv", 'no flag "--prod"', 'did you mean "--producers"?'),
        ("penstock infer a.csv b.csv", 'no place for the argument "b.csv"', "see penstock infer --help"),
        ("penstock --format csv run x.sql", "--format must come after a command", "see penstock --help"),
        ("penstock completion tcsh", "bash, zsh or fish", ""),
        ("penstockd --datadir d", 'penstockd has no flag "--datadir"', 'did you mean "--data-dir"?'),
    ],
)
def test_a_mistake_is_offered_the_nearest(line, complaint, hint):
    done = run(line)
    assert (done.returncode, done.stdout) == (2, "")
    assert complaint in done.stderr
    assert hint in done.stderr


@pytest.fixture(scope="module")
def press_tab(tmp_path_factory):
    """Types a line and a tab into a real bash, and gives what the line has become."""
    folder = tmp_path_factory.mktemp("completion")
    (folder / "my rows.csv").touch()
    (folder / "streams").mkdir()
    (folder / "stray.toml").touch()
    (folder / "bashrc").write_text(
        penstock("completion", "bash").stdout
        + r"""show() { printf '<<%s>>\n' "$READLINE_LINE"; READLINE_LINE=; }
              bind -x '"\C-t": show'"""
    )
    terminal, device = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], device)
    environment = {"TERM": "dumb", "INPUTRC": os.devnull, "HOME": str(folder), "PATH": os.defpath}
    command = ["bash", "--rcfile", "bashrc", "-i"]

    def press(line):
        os.write(terminal, line.encode() + b"\t\x14")
        shown = b""
        while not (found := re.search(rb"<<(.*)>>", shown)):
            assert select.select([terminal], [], [], TIMEOUT)[0], shown
            shown += os.read(terminal, 4096)
        return found[1].decode()

    with subprocess.Popen(command, cwd=folder, env=environment, start_new_session=True, **streams) as bash:
        try:
            press("")  # From here on, the terminal is readline's.
            yield press
        finally:
            bash.kill()
            os.close(terminal)
            os.close(device)


@pytest.mark.parametrize(
    ("typed", "added"),
    [
        ("penstock in", "fer "),
        ("penstock --v", "ersion "),
        ("penstock run --format j", "son "),
        ("penstock sql --format=c", "sv "),
        ("penstock run --set engine.thr", "eads="),
        ("penstock run --set memory.trace=stra", "y.toml "),
        ("penstock infer my", r"\ rows.csv "),
        ("penstock infer --producers my", r"\ rows.csv "),
        ("penstock infer --table my", ""),
        ("penstock sql -f my", r"\ rows.csv "),
        ("penstock completion z", "sh "),
        ("penstockd --set memory.li", "mit="),
        ("penstockd --data-dir st", "reams/"),
        ("penstockd --data-dir d --config stra", "y.toml "),
    ],
)
def test_bash_completes(press_tab, typed, added):
    assert press_tab(typed) == typed + added


@pytest.mark.parametrize("command", ["penstockd", *(f"penstock {command}" for command in COMMANDS)])
def test_every_flag_in_the_help_is_completed(press_tab, command):
    flags = re.findall(r"^  (?:-\w,)?--([a-z-]+)", run(f"{command} --help").stdout, re.MULTILINE)
    assert flags
    zsh, fish = (penstock("completion", shell).stdout for shell in ["zsh", "fish"])
    for flag in flags:
        starts_another = any(other != flag and other.startswith(flag) for other in flags)
        assert starts_another or press_tab(f"{command} --{flag}") == f"{command} --{flag} "
        assert re.search(rf"'\*?--{flag}=?\[", zsh)
        assert f" -l {flag} " in fish
