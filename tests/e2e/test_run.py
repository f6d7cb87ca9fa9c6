"""`penstock run`, and the usage of both programs."""

import json
import re
import signal
import subprocess

import pytest
from harness import BIN, ROOT, TIMEOUT, penstock

COUNTS = """SELECT window_start, COUNT(*) AS n
  FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '10' SECOND)) GROUP BY window_start, window_end"""
ENDLESS = "CREATE TABLE g (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '100000');"


def timed_table(path, options=""):
    return f"""CREATE TABLE t (ts TIMESTAMP(3), v INT, WATERMARK FOR ts AS ts)
      WITH ('connector' = 'filesystem', 'path' = '{path}', 'format' = 'csv' {options});"""


def file_table(name, path):
    return (
        f"CREATE TABLE {name} (v INT) WITH ('connector' = 'filesystem', 'path' = '{path}', 'format' = 'csv');"
    )


@pytest.fixture
def start_run():
    started = []

    def start(*arguments):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        started.append(subprocess.Popen([BIN / "penstock", "run", *arguments], text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "a command is needed"),
        (["walk"], "walk"),
        (["run"], "needs a script"),
        (["run", "a.sql", "-e", "SHOW TABLES"], "excludes"),
        (["run", "--format", "xml", "-e", ""], "table, csv or json"),
        (["run", "--set", "engine.threads", "-e", ""], "KEY=VALUE"),
        (["run", "--set", "engine.thread=2", "-e", ""], 'did you mean "engine.threads"?'),
        (["run", "--set", "engine.threads=0", "-e", ""], "engine.threads"),
        (["run", "--set", "memory.hbm.capacity=1MiB", "-e", ""], "at least 2MiB"),
        (["sql", "--server", "ftp://127.0.0.1", "-e", ""], "http://HOST:PORT"),
        (["send", "--table", "t", "-"], "--to"),
    ],
)
def test_wrong_usage_exits_2(arguments, complaint):
    done = penstock(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert complaint in done.stderr


@pytest.mark.parametrize("program", ["penstock", "penstockd"])
def test_help_and_version(program):
    def output(flag):
        return subprocess.run([BIN / program, flag], capture_output=True, text=True, check=True).stdout

    assert "--version" in output("--help")
    assert re.fullmatch(rf"{program} \d+\.\d+\.\d+\n", output("--version"))


def test_every_documented_setting_is_known():
    table = (ROOT / "docs" / "operating.md").read_text().split("## Settings")[1].split("\n## ")[0]
    names = re.findall(r"^\| `([a-z_.]+)`", table, re.MULTILINE)
    assert len(names) > 10
    for name in names:
        assert "there is no setting" not in penstock("run", "--set", f"{name}=", "-e", "").stderr


def test_a_script_comes_from_a_file_an_argument_or_standard_input(tmp_path):
    (tmp_path / "in.csv").write_text("1\n2\n")
    script = "-- A comment comes first.\n" + file_table("a", "in.csv") + "SELECT v FROM a"
    (tmp_path / "q.sql").write_text(script)
    for done in [
        penstock("run", "--format", "csv", tmp_path / "q.sql"),
        penstock("run", "--format", "csv", "-e", script, cwd=tmp_path),
        penstock("run", "--format", "csv", "-", stdin=script, cwd=tmp_path),
    ]:
        assert (done.returncode, done.stdout, done.stderr) == (0, "v\n1\n2\n", "")


def test_an_unreadable_script_fails(tmp_path):
    for path in [tmp_path / "absent.sql", tmp_path]:
        done = penstock("run", path)
        assert done.returncode == 1
        assert "cannot read the script" in done.stderr


def test_a_mistake_is_shown_in_its_place_before_anything_runs(tmp_path):
    (tmp_path / "in.csv").write_text("1\n")
    script = file_table("a", "in.csv") + file_table("b", "out.csv") + "INSERT INTO b SELECT v FROM a;\n"
    done = penstock("run", "-e", script + "SELECT vv FROM a", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert "line 2, column 8:  SELECT vv FROM a" in done.stderr
    assert "^^" in done.stderr
    assert not (tmp_path / "out.csv").exists()


def test_statements_go_in_order(tmp_path):
    (tmp_path / "in.csv").write_text("1\n2\n")
    (tmp_path / "out.csv").write_text("99\n")
    script = f"""{file_table("a", "in.csv")} {file_table("b", "out.csv")} {file_table("c", "new.csv")}
        INSERT OVERWRITE b SELECT v FROM a; INSERT INTO b SELECT v + 10 FROM a; INSERT INTO c SELECT v FROM b;
        SHOW TABLES; SELECT v FROM c; SHOW VIEWS"""
    done = penstock("run", "--format", "csv", "-e", script, cwd=tmp_path)
    assert (done.stdout, done.stderr) == ("table name\na\nb\nc\nv\n1\n2\n11\n12\nview name\n", "")


def test_a_table_that_producers_feed_cannot_be_read():
    done = penstock("run", "-e", "CREATE TABLE t (v INT); SELECT * FROM t")
    assert done.returncode == 1
    assert "only a daemon" in done.stderr


def test_late_and_rejected_rows_are_summed_up(tmp_path):
    rows = [
        "2024-01-01 00:00:01,1",
        "2024-01-01 00:00:15,1",
        "2024-01-01 00:00:02,1",
        "2024-01-01 00:00:16,x",
    ]
    (tmp_path / "in.csv").write_text("\n".join(rows))
    skipping = timed_table("in.csv", ", 'errors' = 'skip'")
    done = penstock("run", "--format", "json", "-e", skipping + COUNTS, cwd=tmp_path)
    assert done.returncode == 0
    assert [json.loads(line)["n"] for line in done.stdout.splitlines()] == [1, 1]
    assert "1 row was late" in done.stderr
    assert '1 row was rejected from table "t"' in done.stderr
    assert 'line 4, column "v"' in done.stderr

    failed = penstock("run", "-e", timed_table("in.csv") + COUNTS, cwd=tmp_path)
    assert failed.returncode == 1
    assert re.search(r'error: .*in\.csv, line 4, column "v"', failed.stderr)


@pytest.mark.parametrize(("output", "heading_lines"), [("table", 2), ("csv", 1), ("json", 0)])
def test_windows_come_through_a_pipe_and_an_interrupt_passes_off_no_open_one(
    start_run, output, heading_lines
):
    run = start_run("--format", output, "-e", timed_table("/dev/stdin") + COUNTS)
    run.stdin.write("2024-01-01 00:00:01,1\n2024-01-01 00:00:15,1\n")
    run.stdin.flush()
    lines = [run.stdout.readline() for _ in range(heading_lines + 1)]
    assert "2024-01-01 00:00:00.000" in lines[-1]
    run.send_signal(signal.SIGINT)
    assert run.wait(TIMEOUT) == 1
    assert run.stdout.read() == ""
    assert "stopped by SIGINT before the script was done" in run.stderr.read()


def test_a_signal_is_the_normal_end_of_an_endless_script(start_run):
    sink = "CREATE TABLE p (n INT) WITH ('connector' = 'print'); INSERT INTO p SELECT n FROM g"
    run = start_run("-e", ENDLESS + sink)
    assert run.stdout.readline()
    run.terminate()
    _, complaints = run.communicate(timeout=TIMEOUT)
    assert run.returncode == 0
    assert "stopped by SIGTERM" in complaints


@pytest.mark.parametrize("output", ["table", "csv"])
def test_a_closed_output_ends_it_quietly(start_run, output):
    run = start_run("--format", output, "-e", ENDLESS + "SELECT n FROM g")
    assert run.stdout.readline().strip() == "n"
    run.stdout.close()
    assert (run.wait(TIMEOUT), run.stderr.read()) == (0, "")


def test_an_endless_job_that_fails_ends_the_script():
    script = """CREATE TABLE b (n INT) WITH ('connector' = 'blackhole');
        CREATE TABLE z (n INT) WITH ('connector' = 'datagen', 'fields.n.min' = '0', 'fields.n.max' = '0',
                                     'errors' = 'fail');
        INSERT INTO b SELECT 1 / n FROM z; INSERT INTO b SELECT n FROM g"""
    done = penstock("run", "-e", ENDLESS + script)
    assert done.returncode == 1
    assert "division by zero" in done.stderr
