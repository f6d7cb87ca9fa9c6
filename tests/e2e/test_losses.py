"""Late and rejected rows: seeing the latest, and keeping all through the sys tables."""

import csv
import json
import os
import random
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest
import zmq
from harness import penstock, set_flags, wait_for

COLUMNS = "(ts TIMESTAMP(3), note STRING, n INT, WATERMARK FOR ts AS ts)"
MINUTES = """SELECT window_start, COUNT(*) FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE))
             GROUP BY window_start, window_end"""
KEEP = """CREATE TABLE kept (kind STRING, job STRING, table_name STRING, source STRING, line BIGINT,
              column_name STRING, reason STRING, raw_text STRING)
            WITH ('connector' = 'filesystem', 'path' = 'kept.json', 'format' = 'json');
          SET 'pipeline.name' = 'keep';
          INSERT INTO kept
            SELECT 'late', job, table_name, source, line, column_name, reason, raw_text FROM sys.late_rows
            UNION ALL
            SELECT 'rejected', job, table_name, source, line, column_name, reason, rejected_rows.raw_text
            FROM sys.rejected_rows;
          SET 'pipeline.name' = 'j';"""
AHEAD = "2024-01-31 10:00:00,ahead,0"
LATE = "2024-01-31T09:00:05Z,late,+1"


def kept(folder, kind):
    rows = map(json.loads, (folder / "kept.json").read_text().splitlines())
    return [row for row in rows if row["kind"] == kind]


def mixed_file(count, line_end):
    """Its text, and the line and the text of each late row and of each bad one."""
    chance = random.Random(count)
    rows, line, expected = ["ts,note,n", AHEAD], 3, {"late": [], "rejected": []}
    for n in range(count):
        note = chance.choice(["a", '"b, c"', f'"two{line_end}lines"', "long" * 100, "é"])
        kind, time = chance.choice(
            [(None, "2024-01-31 10:00:01"), ("late", "2024-01-31T09:00"), ("rejected", "x"), ("rejected", "")]
        )
        rows.append(f"{time},{note},0{n}")
        if kind:
            expected[kind].append((line, rows[-1]))
        line += 1 + note.count(line_end)
    return line_end.join(rows).encode(), expected


def assert_all_kept(folder, expected):
    for kind, rows in expected.items():
        assert [(row["line"], row["raw_text"]) for row in kept(folder, kind)] == rows


@pytest.mark.parametrize(
    ("line_end", "setting", "count"),
    [
        ("\n", "memory.limit=16MiB", 30_000),
        ("\r\n", "engine.bundle_rows=7", 3000),
        ("\r", "engine.threads=4", 3000),
    ],
)
def test_run_keeps_every_one_as_it_came_and_then_ends(tmp_path, line_end, setting, count):
    text, expected = mixed_file(count, line_end)
    (tmp_path / "t.csv").write_bytes(text)
    table = (
        f"CREATE TABLE t {COLUMNS} WITH ('connector' = 'filesystem', 'path' = 't.csv', 'errors' = 'skip');"
    )
    done = penstock("run", *set_flags(setting), "-e", table + KEEP + MINUTES, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert_all_kept(tmp_path, expected)
    late, rejected = (f"{len(rows):,}" for rows in expected.values())
    assert done.stderr.endswith(f"the script's jobs had {late} late rows and {rejected} rejected rows\n")
    first = kept(tmp_path, "late")[0]
    assert [first[key] for key in ("job", "table_name", "source", "column_name")] == ["j", "t", "t.csv", "ts"]
    assert first["reason"].endswith("had closed its window, which ends at 2024-01-31 09:01:00.000")


def test_in_run_a_later_statement_gets_them_all_too(tmp_path):
    text, expected = mixed_file(6000, "\n")
    (tmp_path / "t.csv").write_bytes(text)
    script = f"""CREATE TABLE t {COLUMNS}
        WITH ('connector' = 'filesystem', 'path' = 't.csv', 'errors' = 'skip');
        CREATE TABLE o (w TIMESTAMP(3), n BIGINT) WITH ('connector' = 'blackhole'); INSERT INTO o {MINUTES};
        SELECT line, raw_text FROM sys.late_rows; {KEEP}"""
    done = penstock("run", "--format", "csv", "-e", script, cwd=tmp_path)
    assert done.returncode == 0 and "lacks" not in done.stderr
    printed = list(csv.reader(done.stdout.splitlines(keepends=True)))[1:]
    assert [(int(line), raw) for line, raw in printed] == expected["late"]
    assert_all_kept(tmp_path, expected)


def test_the_summary_of_run_shows_a_late_row(tmp_path):
    (tmp_path / "t.csv").write_text(f"{AHEAD}\n{LATE}\n")
    table = f"CREATE TABLE t {COLUMNS} WITH ('connector' = 'filesystem', 'path' = 't.csv');"
    notices = penstock("run", "-e", table + MINUTES, cwd=tmp_path).stderr.splitlines()
    assert notices[0].startswith("notice: 1 row was late")
    assert notices[1].startswith('notice: late: t.csv, line 2, column "ts": ') and LATE in notices[1]


def test_they_are_written_before_their_message_is_acknowledged_and_the_job_outlasts_a_crash(
    start_daemon, tmp_path
):
    daemon = start_daemon(lasting=True)
    daemon.sql(f"""CREATE TABLE t {COLUMNS}; {KEEP}
        CREATE TABLE o (w TIMESTAMP(3), n BIGINT) WITH ('connector' = 'blackhole');
        INSERT INTO o {MINUTES}""")
    text, expected = mixed_file(20_000, "\n")
    (tmp_path / "t.csv").write_bytes(text)
    penstock("send", "--to", daemon.zmq, "--table", "t", tmp_path / "t.csv")
    assert_all_kept(daemon.files, expected)
    assert kept(daemon.files, "rejected")[0]["job"] is None

    daemon.kill()
    daemon.start()
    daemon.post_rows("t", f"{LATE}\nbad", producer="p")
    assert [kept(daemon.files, kind)[-1]["raw_text"] for kind in expected] == [LATE, "bad"]
    assert {row["line"] for row in kept(daemon.files, "late")} >= {line for line, _ in expected["late"]}


def test_the_latest_can_be_seen_afterwards(daemon):
    daemon.select(f"CREATE TABLE t {COLUMNS}; SET 'pipeline.name' = 'j'; {MINUTES}")
    daemon.post_rows("t", "\n".join([AHEAD, *(f"{LATE}{n}" for n in range(300)), "bad"]), producer="p")
    job = daemon.job("j")
    assert job["latest_late_row"].startswith("p, line 301") and job["latest_late_row"].endswith(
        f"[{LATE}299]"
    )
    assert job["latest_rejected_row"].endswith("[bad]")
    reply = json.loads(daemon.request("GET", "/v1/jobs/j/late")[1])
    assert reply["late"] == 300 and [row["text"] for row in reply["rows"]] == [
        f"{LATE}{n}" for n in range(200, 300)
    ]

    stream = daemon.select("SELECT raw_text FROM sys.late_rows")
    assert stream.rows(100) == [[f"{LATE}{n}"] for n in range(200, 300)]
    assert "lacks 200 from before those" in stream.notices[0]
    daemon.post_rows("t", LATE)
    assert stream.rows(1) == [[LATE]]


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("SELECT SUM(n) OVER (ORDER BY ts) FROM t", "had reached its time, 2024-01-31 09:00:05.000"),
        ("SELECT COUNT(*) FROM t GROUP BY SESSION(ts, INTERVAL '1' MINUTE)", "had closed its session"),
        (
            "SELECT COUNT(*) FROM t GROUP BY note, SESSION(ts, INTERVAL '1' MINUTE)",
            "ends at 2024-01-31 09:01:05",
        ),
        (
            "SELECT COUNT(*) FROM t GROUP BY HOP(ts, INTERVAL '1' HOUR, INTERVAL '1' DAY)",
            "it counts in those that",
        ),
        ("SELECT a.n FROM t a JOIN t b ON a.n = b.n + 5 AND a.ts = b.ts", "had reached its time"),
    ],
)
def test_every_kind_of_step_names_its_late_rows(daemon, query, reason):
    daemon.select(f"CREATE TABLE t {COLUMNS}; {KEEP} {query}")
    daemon.post_rows("t", f"{AHEAD}\n\n{LATE}\n", flush=True)
    row = kept(daemon.files, "late")[0]
    assert (row["line"], row["raw_text"], row["table_name"]) == (3, LATE, "t") and reason in row["reason"]


def test_small_pushed_messages_json_and_packed(daemon):
    daemon.sql(f"""CREATE TABLE t {COLUMNS} WITH ('format' = 'json'); {KEEP}
        CREATE TABLE p (ts TIMESTAMP(3), n INT, WATERMARK FOR ts AS ts) WITH ('format' = 'packed')""")
    daemon.select(MINUTES)
    daemon.select(MINUTES.replace("TABLE t", "TABLE p"))
    daemon.post_rows("t", '{"ts": "2024-01-31 10:00:00"}')
    late = [f'{{"n": {n},  "ts": "2024-01-31 09:00", "extra": []}}' for n in range(2000)]
    with zmq.Context() as context, context.socket(zmq.PUSH) as push:
        push.connect(daemon.zmq_pull)
        for row in late:
            push.send_multipart([b"t", b'{"ts": null}\n' + row.encode()])
    wait_for(lambda: daemon.job("keep")["rows_out"] == 4000, "the rows")
    assert [row["raw_text"] for row in kept(daemon.files, "late")] == late
    assert {row["raw_text"] for row in kept(daemon.files, "rejected")} == {'{"ts": null}'}

    rows = [struct.pack("<qi", time, 7) for time in (600_000, 5, 1 << 62)]
    daemon.post_rows("p", b"".join(rows))
    assert kept(daemon.files, "late")[-1]["raw_text"] == "1970-01-01 00:00:00.005,7"
    assert kept(daemon.files, "rejected")[-1]["raw_text"] == rows[2].hex()


def test_rows_that_cannot_be_computed_or_lie_under_a_bad_header_are_kept_and_cause_no_loop(daemon):
    daemon.select(f"CREATE TABLE t {COLUMNS}; {KEEP} SELECT 1 / n FROM t")
    daemon.select("SET 'pipeline.name' = 'fails too'; SELECT CAST(raw_text AS INT) FROM sys.rejected_rows")
    daemon.post_rows("t", f"{AHEAD}\n" * 50)
    daemon.post_rows("t", f"ts,note,m\n{LATE}\n".encode() + b"\xff,b,c")
    rows = kept(daemon.files, "rejected")
    assert [row["raw_text"] for row in rows] == [AHEAD] * 50 + [LATE, "\ufffd,b,c"]
    assert rows[0]["job"] == "j" and "division by zero" in rows[0]["reason"]
    assert daemon.job("fails too")["skipped_rows"] == 52


def test_a_slow_sink_for_them_holds_up_the_producer(daemon):
    os.mkfifo(daemon.files / "kept.json")
    daemon.select(f"CREATE TABLE t {COLUMNS}; {KEEP} {MINUTES}")
    with ThreadPoolExecutor() as pool:
        post = pool.submit(daemon.post_rows, "t", f"{AHEAD}\n{LATE}")
        wait_for(lambda: "has taken none" in daemon.job("keep")["waiting_for"], "the sink to stall")
        assert not post.done()
        wait_for(
            lambda: daemon.job("j")["waiting_for"].startswith('job "keep" to write the late'), "the word"
        )
        with (daemon.files / "kept.json").open() as pipe:
            assert json.loads(pipe.readline())["raw_text"] == LATE
            assert post.result()["accepted"] == 2


@pytest.mark.parametrize("end", ["kill", "stop"])
def test_no_checkpoint_passes_a_late_row_that_is_not_yet_written(start_daemon, end):
    daemon = start_daemon(*set_flags("data.checkpoint_interval=10ms"), lasting=True)
    os.mkfifo(daemon.files / "kept.json")
    daemon.sql(f"""CREATE TABLE t {COLUMNS}; {KEEP}
        CREATE TABLE o (w TIMESTAMP(3), n BIGINT) WITH ('connector' = 'blackhole');
        INSERT INTO o {MINUTES}""")
    with ThreadPoolExecutor() as pool:
        pool.submit(daemon.post_rows, "t", f"{AHEAD}\n{LATE}")
        wait_for(lambda: "has taken none" in daemon.job("keep")["waiting_for"], "the sink to stall")
        getattr(daemon, end)()
    with open(os.open(daemon.files / "kept.json", os.O_RDWR | os.O_NONBLOCK)) as pipe:
        daemon.start()
        assert json.loads(wait_for(pipe.readline, "the row"))["raw_text"] == LATE


def test_a_session_counts_the_rows_that_it_has_yet_to_judge(daemon):
    daemon.select(
        f"CREATE TABLE t {COLUMNS}; {KEEP} SELECT COUNT(*) FROM t GROUP BY SESSION(ts, INTERVAL '1' MINUTE)"
    )
    daemon.post_rows("t", f"{AHEAD}\n" + f"{LATE}\n" * 1000)
    assert "; 1,000 rows have come behind the watermark" in daemon.job("j")["waiting_for"]
    daemon.post_rows("t", "2024-01-31 10:00:01,next,0")
    assert "behind" not in daemon.job("j")["waiting_for"]
    assert [row["raw_text"] for row in kept(daemon.files, "late")] == [LATE] * 1000


def test_a_job_shows_no_row_that_only_another_could_not_compute(daemon):
    daemon.sql(f"CREATE TABLE t {COLUMNS}")
    for name, value in [("divides", "1 / n"), ("casts", "CAST(note AS INT)")]:
        daemon.select(f"SET 'pipeline.name' = '{name}'; SELECT {value} FROM t")
    daemon.post_rows("t", AHEAD)
    for column in ("latest_rejected_row", "waiting_for"):
        assert "division by zero" in daemon.job("divides")[column] and "cast" in daemon.job("casts")[column]


def test_batch_mode_may_read_them_and_latin_1_stays_readable(tmp_path):
    (tmp_path / "t.csv").write_bytes("x,café,1\n,thé,2\n".encode("latin-1"))
    script = f"""SET 'execution.runtime-mode' = 'batch'; CREATE TABLE t {COLUMNS}
        WITH ('connector' = 'filesystem', 'path' = 't.csv', 'errors' = 'skip', 'csv.charset' = 'latin1');
        {KEEP} {MINUTES}"""
    assert penstock("run", "-e", script, cwd=tmp_path).returncode == 0
    assert [row["raw_text"] for row in kept(tmp_path, "rejected")] == ["x,café,1", ",thé,2"]


def test_the_sys_tables_can_only_be_read(daemon):
    assert [row["name"] for row in daemon.sql("DESCRIBE sys.late_rows")][:2] == ["noted_at", "job"]
    assert daemon.sql("SHOW TABLES") == []
    for script, said in [
        ("DROP TABLE sys.late_rows", "built in"),
        ("CREATE TABLE sys.mine (n INT)", "built in"),
        ("CREATE TEMPORARY VIEW `sys.late_rows` AS SELECT 1", "built in"),
        ("INSERT INTO sys.late_rows SELECT * FROM sys.rejected_rows", "can only be read"),
        ("SELECT * FROM sys.late_row", 'did you mean "sys.late_rows"'),
    ]:
        error = daemon.refusal(script)
        assert said in f"{error['message']} {error['hint']}"
