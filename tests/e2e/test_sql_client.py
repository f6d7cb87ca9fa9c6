"""`penstock sql`, and the output that it shares with `penstock run`."""

import json
import socket
import subprocess

import pytest
from harness import BIN, TIMEOUT, penstock

AWKWARD_TABLE = """CREATE TEMPORARY TABLE t
  (s STRING, b BIGINT, d DECIMAL(38, 10), f DOUBLE, ts TIMESTAMP(3), ok BOOLEAN)
  WITH ('connector' = 'filesystem', 'path' = 'in.json', 'format' = 'json');"""
AWKWARD_ROWS = [
    {"s": 'a,"b"\nc', "b": 2**63 - 1, "d": "1234567890123456789012345678.0123456780", "f": 1e10, "ok": True},
    {"s": "", "b": -(2**63), "d": "-0.5", "f": 5e-4, "ts": "2024-01-31 09:00:00"},
    {"s": "\x1b[31m\u009b\u65e5\u672c\\", "f": "NaN", "ok": False},
    {"f": 100.0},
]


def sql(daemon, *arguments, **options):
    return penstock("sql", "--server", daemon.url, *arguments, **options)


@pytest.fixture
def print_both_ways(daemon):
    (daemon.files / "in.json").write_text("".join(json.dumps(row) + "\n" for row in AWKWARD_ROWS))

    def printed(output, statements):
        arguments = ["--format", output, "-e", AWKWARD_TABLE + statements]
        local, remote = penstock("run", *arguments, cwd=daemon.files), sql(daemon, *arguments)
        assert (local.returncode, local.stderr, remote.returncode, remote.stderr) == (0, "", 0, "")
        assert local.stdout == remote.stdout
        return local.stdout

    return printed


def test_csv_keeps_every_digit(print_both_ways):
    assert print_both_ways("csv", "SELECT * FROM t").split("\n") == [
        "s,b,d,f,ts,ok",
        '"a,""b""',
        'c",9223372036854775807,1234567890123456789012345678.0123456780,1.0E10,,true',
        '"",-9223372036854775808,-0.5000000000,5.0E-4,2024-01-31 09:00:00.000,',
        "\x1b[31m\u009b\u65e5\u672c\\,,,NaN,,false",
        ",,,100.0,,",
        "",
    ]


def test_json_is_an_object_a_row(print_both_ways):
    rows = [
        json.loads(line, parse_float=str)
        for line in print_both_ways("json", "SELECT * FROM t").split("\n")[:-1]
    ]
    assert [row["s"] for row in rows] == [row.get("s") for row in AWKWARD_ROWS]
    assert rows[0] == AWKWARD_ROWS[0] | {"f": "1.0E10", "ts": None}


def test_a_table_is_aligned_and_safe_for_a_terminal(print_both_ways):
    assert print_both_ways("table", "SELECT s, ok FROM t").splitlines() == [
        "s                 ok",
        "----------------  -----",
        'a,"b"\\nc          true',
        "                  NULL",
        "\\x1b[31m\\u009b\u65e5\u672c\\  false",
        "NULL                 NULL",
    ]


def test_repeated_names_and_several_results(print_both_ways):
    statements = (
        "SELECT b, f AS b FROM t WHERE ok; DESCRIBE t; EXPLAIN SELECT s FROM t; SELECT s FROM t WHERE b = 0"
    )
    for output in ["table", "csv", "json"]:
        printed = print_both_ways(output, statements)
        assert all(text in printed for text in ["9223372036854775807", "1.0E10", "DECIMAL(38, 10)"])


def test_a_plan_is_printed_bare(daemon, print_both_ways):
    lines = [row["plan"] for row in daemon.sql(AWKWARD_TABLE + "EXPLAIN SELECT s FROM t WHERE ok")]
    assert lines
    assert print_both_ways("table", "EXPLAIN SELECT s FROM t WHERE ok").splitlines() == lines


def test_an_error_looks_as_it_does_in_run(daemon, tmp_path):
    script = tmp_path / "q.sql"
    script.write_text("CREATE TABLE plugs (house INT);\nSELECT hous FROM plugs")
    local, remote = penstock("run", script), sql(daemon, "-f", script)
    assert (remote.returncode, remote.stdout, remote.stderr) == (1, "", local.stderr)
    assert "^^^^\n" in remote.stderr
    assert 'did you mean "house"?' in remote.stderr


def test_a_daemon_that_is_not_there():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        done = penstock("sql", "--server", f"http://127.0.0.1:{reserved.getsockname()[1]}", "-e", "SHOW JOBS")
    assert done.returncode == 1
    assert "is penstockd running" in done.stderr


def test_rows_stream_until_the_daemon_stops(daemon):
    daemon.sql("CREATE TABLE t (v INT)")
    command = [BIN / "penstock", "sql", "--server", daemon.url, "--format", "csv", "-e", "SELECT v FROM t"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as client:
        try:
            assert client.stdout.readline() == "v\n"
            daemon.post_rows("t", "7\n")
            assert client.stdout.readline() == "7\n"
            daemon.stop()
            assert client.wait(TIMEOUT) == 1
            assert "the daemon is shutting down" in client.stderr.read()
        finally:
            client.kill()


def test_piped_statements_share_a_session_and_stop_at_an_error(daemon):
    statements = """SET 'pipeline.name' = 'semi;colon'; -- A comment; and more.
        CREATE TEMPORARY TABLE g (n INT) /* ; */
          WITH ('connector' = 'datagen', 'rows-per-second' = '1');
        CREATE TABLE b (n INT) WITH ('connector' = 'blackhole'); INSERT INTO b SELECT n FROM g;
        DROP TABLE absent; CREATE TABLE never (n INT);"""
    done = sql(daemon, stdin=statements)
    assert done.returncode == 1
    assert 'there is no table "absent"' in done.stderr
    assert daemon.job("semi;colon")["state"] == "RUNNING"
    assert sql(daemon, "--format", "csv", stdin="SHOW TABLES").stdout == "table name\nb\n"
