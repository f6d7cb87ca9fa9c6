"""What a job says of itself: what it waits for, its latest results, and EXPLAIN ANALYZE."""

import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import BIN, TIMEOUT, penstock, set_flags, wait_for

MINUTES = """SELECT window_start, COUNT(*) FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE))
             GROUP BY window_start, window_end"""


def table(name="t", *options):
    return f"""CREATE TABLE {name} (ts TIMESTAMP(3), k INT, WATERMARK FOR ts AS ts - INTERVAL '2' SECOND)
               WITH ({", ".join(options)});"""


def at(second):
    return f"2024-01-31 09:{second // 60:02}:{second % 60:02}.000"


def rows(*seconds):
    return "".join(f"{at(second)},1\n" for second in seconds)


def start(daemon, query, *options):
    return daemon.select(f"{table('t', *options)} SET 'pipeline.name' = 'j'; {query}")


def waiting(daemon):
    return daemon.job("j")["waiting_for"]


def get(daemon, target):
    status, body = daemon.request("GET", target)
    assert status == 200, body
    return json.loads(body)


def test_the_next_window_and_the_producer_that_holds_it_back(daemon):
    results = start(daemon, MINUTES)
    assert waiting(daemon) == 'rows from table "t"; none has come since the job started'
    assert daemon.metric("penstock_job_watermark_timestamp_seconds") is None
    daemon.post_rows("t", rows(10), producer="slow")
    daemon.post_rows("t", rows(20, 200), producer="fast")
    assert re.fullmatch(
        f"the window that ends at {at(60)}, which closes when the watermark reaches 2024-01-31 09:00:59.999; "
        f'the watermark of table "t" is at {at(8)}, held by producer "slow", the furthest behind of 2, '
        r"since [-\d]+ [:\d]+ UTC \(\d+ m?s ago\), which will count as idle in \d+ s; "
        "that takes a row with ts at 2024-01-31 09:01:01.999 or later from each producer, or a flush",
        waiting(daemon),
    )
    assert daemon.metric("penstock_job_watermark_timestamp_seconds", query="j") == 1706691608
    assert daemon.metric("penstock_job_waiting_seconds", query="j") > 0

    daemon.post_rows("t", "2024-01-31 09:01:01.998,1", producer="slow")
    assert daemon.job("j")["rows_out"] == 0
    daemon.post_rows("t", "2024-01-31 09:01:01.999,1", producer="slow", goodbye=True)
    assert results.rows(2) == [[at(0), 2], [at(60), 2]]
    assert f"ends at {at(240)}" in waiting(daemon) and 'held by producer "fast" since' in waiting(daemon)
    daemon.post_rows("t", "", producer="fast", goodbye=True)
    assert "and no producer is active" in waiting(daemon)
    daemon.post_rows("t", "", flush=True)
    assert waiting(daemon) == 'more rows from table "t"'
    assert daemon.metric("penstock_job_waiting_seconds", query="j") == 0


@pytest.mark.parametrize(
    ("query", "options", "sent", "said"),
    [
        (MINUTES, ["'producers.expected' = '3'"], rows(1), "no watermark yet, and stays there until 2 more"),
        (
            MINUTES,
            [],
            "x,1\n",
            r'every row so far was rejected, the latest at .*line 1, column "ts".*\[x,1\]',
        ),
        ("SELECT k FROM t WHERE k > 7", [], rows(1), "no row has passed the filter: k > 7$"),
        (
            MINUTES.replace("TUMBLE", "HOP").replace("'1' MINUTE", "'10' SECOND, INTERVAL '1' HOUR"),
            [],
            rows(1, 25),
            f"^the window that ends at {at(30)}",
        ),
        (
            f"""SELECT SUM(n) FROM (SELECT window_time AS wt, COUNT(*) AS n
                {MINUTES[MINUTES.index("FROM") :]}, window_time) GROUP BY TUMBLE(wt, INTERVAL '10' MINUTE)""",
            [],
            rows(1, 100),
            f"^the window that ends at {at(600)}.* at 2024-01-31 09:10:01.999 or later",
        ),
        (
            "SELECT COUNT(*) FROM t GROUP BY k, SESSION(ts, INTERVAL '30' SECOND)",
            [],
            rows(1),
            "^the watermark to reach 2024-01-31 09:00:30.999;",
        ),
        ("SELECT SUM(k) OVER (ORDER BY ts) FROM t", [], rows(5), f"^the watermark to reach {at(5)};"),
        (
            "SELECT COUNT(*) FROM (SELECT PROCTIME() AS p FROM t) GROUP BY TUMBLE(p, INTERVAL '999' DAY(3))",
            [],
            rows(1),
            r"^the window that ends at (.*), which closes when the clock reaches \1 UTC$",
        ),
    ],
)
def test_each_reason_for_no_output(daemon, query, options, sent, said):
    start(daemon, query, *options)
    daemon.post_rows("t", sent)
    assert re.search(said, waiting(daemon))


def test_a_join_names_the_table_that_is_behind_and_says_when_nothing_matched(daemon):
    side = "TABLE(TUMBLE(TABLE {0}, DESCRIPTOR(ts), INTERVAL '1' MINUTE)) {0}"
    daemon.sql(table("u"))
    start(
        daemon,
        f"""SELECT t.k FROM {side.format("t")} JOIN {side.format("u")}
            ON t.k = u.k AND t.window_start = u.window_start AND t.window_end = u.window_end""",
    )
    daemon.post_rows("t", rows(1, 100))
    assert 'table "u" has no watermark yet, since no row has come' in waiting(daemon)
    daemon.post_rows("u", rows(2, 300).replace(",1", ",2"))
    assert f'table "t" is at {at(98)}' in waiting(daemon)
    assert waiting(daemon).endswith("no row has found a match in the join: t.k = u.k, in each window")


def test_after_a_flush_a_join_waits_for_the_other_table_and_late_rows_are_put_down_to_it(daemon):
    daemon.sql(table("u"))
    start(
        daemon, f"CREATE VIEW v AS SELECT * FROM t UNION ALL SELECT * FROM u; {MINUTES.replace('E t', 'E v')}"
    )
    daemon.post_rows("u", rows(20))
    daemon.post_rows("t", rows(10), flush=True)
    assert f'table "u" is at {at(18)}' in waiting(daemon)
    daemon.post_rows("u", "", flush=True)
    daemon.post_rows("u", rows(20))
    assert f"a flush has closed the windows through {at(20)}, so rows for those are late" in waiting(daemon)


def test_rows_are_called_late_only_if_none_was_kept(daemon):
    start(daemon, "SELECT a.k FROM t a JOIN t b ON a.k = b.k + 1 AND a.ts = b.ts")
    daemon.post_rows("t", rows(100, 1))
    assert daemon.job("j")["late_rows"] == 2 and "late" not in waiting(daemon).replace("later", "")
    daemon.select(f"SET 'pipeline.name' = 'second'; {MINUTES}")
    daemon.post_rows("t", rows(1))
    assert daemon.job("second")["waiting_for"].endswith("; its rows so far were late")


def test_a_static_table_a_file_and_a_stuck_sink(daemon):
    for name in ("static", "stream", "sink"):
        os.mkfifo(daemon.files / name)
    path = "'connector' = 'filesystem', 'path' = '{}'".format
    daemon.sql(f"""{table("t", path("stream"))} CREATE TABLE s (k INT) WITH ({path("static")});
        CREATE TABLE o (w TIMESTAMP(3), n BIGINT) WITH ({path("sink")}); SET 'pipeline.name' = 'j';
        CREATE VIEW v AS SELECT ts FROM t JOIN s ON t.k = s.k;
        INSERT INTO o {MINUTES.replace("TABLE t", "TABLE v")}""")
    assert waiting(daemon).startswith('the end of the static table "s"')
    (daemon.files / "static").write_text("1\n")
    with (daemon.files / "stream").open("w") as stream:
        print(rows(1), end="", file=stream, flush=True)
        wait_for(lambda: 'held by file "stream" since' in waiting(daemon), "the file's turn")
        assert daemon.job("j")["back_pressure"] is None
        print(rows(100), end="", file=stream, flush=True)
        wait_for(lambda: 'table "o" to take 26 B of results; it has taken none since' in waiting(daemon))
        assert daemon.job("j")["back_pressure"].startswith('it waits for table "o"')
    assert (daemon.files / "sink").read_text() == f"{at(0)},1\n{at(60)},1\n"
    wait_for(lambda: daemon.job("j")["state"] == "FINISHED", "the end")
    assert waiting(daemon) is None


def test_back_pressure_is_told_to_the_jobs_that_suffer_it(start_daemon):
    daemon = start_daemon(*set_flags("memory.limit=16MiB"))
    os.mkfifo(daemon.files / "sink")
    start(daemon, MINUTES, "'durability' = 'none'")
    daemon.sql("""CREATE TABLE o (k INT) WITH ('connector' = 'filesystem', 'path' = 'sink');
                  INSERT INTO o SELECT k FROM t""")
    with ThreadPoolExecutor() as pool:
        posts = [pool.submit(daemon.post_rows, "t", rows(1) * 50_000) for _ in range(8)]
        wait_for(lambda: "queuing behind its slowest job" in (daemon.job("j")["back_pressure"] or ""))
        with (daemon.files / "sink").open("rb") as sink:
            assert len(sink.read(800_000)) == 800_000
    assert all(post.result()["accepted"] == 50_000 for post in posts)
    assert 'producers of table "t" have been paused for' in daemon.job("j")["back_pressure"]


def test_describe_job_is_printed_a_column_to_a_line(daemon):
    start(daemon, MINUTES)
    printed = penstock("sql", "--server", daemon.url, "-e", "DESCRIBE JOB 'j'").stdout
    assert dict(line.split(maxsplit=1) for line in printed.splitlines())["waiting_for"] == waiting(daemon)


def test_the_clock_closes_the_last_window_of_a_quiet_table_once_and_for_all(start_daemon):
    daemon = start_daemon(lasting=True)
    seconds = MINUTES.replace("MINUTE", "SECOND")
    daemon.sql(f"""{table("t", "'watermark.follow-clock-after' = '200ms'")}
        CREATE TABLE o (w TIMESTAMP(3), n BIGINT) WITH ('connector' = 'filesystem', 'path' = 'o');
        SET 'pipeline.name' = 'j'; INSERT INTO o {seconds}""")
    daemon.post_rows("t", rows(10, 11, 11))
    wait_for(lambda: "and follows the clock while the table is quiet" in waiting(daemon), "the clock")
    wait_for(lambda: daemon.job("j")["rows_out"] == 2, "the windows")
    daemon.kill()
    daemon.start()
    daemon.post_rows("t", rows(11, 600), flush=True)
    assert (daemon.files / "o").read_text() == f"{at(10)},1\n{at(11)},2\n{at(600)},1\n"
    assert daemon.job("j")["late_rows"] == 1
    assert "needs a WATERMARK" in str(
        daemon.refusal("CREATE TABLE u (k INT) WITH ('watermark.follow-clock-after' = '1s')")
    )


def test_the_clock_does_the_same_for_a_pipe():
    options = "'connector' = 'filesystem', 'path' = '/dev/stdin', 'watermark.follow-clock-after' = '100ms'"
    script = table("t", options).replace("'2'", "'0'") + MINUTES
    command = [BIN / "penstock", "run", "--format", "json", "-e", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        print("2024-01-31 09:00:59.950,1", file=run.stdin, flush=True)
        with ThreadPoolExecutor() as pool:
            try:
                assert at(0) in pool.submit(run.stdout.readline).result(TIMEOUT)
            finally:
                run.stdin.close()


@pytest.mark.parametrize("bundle_rows", [7, 65536])
def test_the_latest_results_of_any_sink(start_daemon, bundle_rows):
    daemon = start_daemon(*set_flags(f"engine.bundle_rows={bundle_rows}"))
    columns = "(n BIGINT, s STRING, a ARRAY<INT>, d DECIMAL(30, 1), b BOOLEAN)"
    daemon.sql(f"""CREATE TABLE t {columns} WITH ('format' = 'json');
        CREATE TABLE o {columns} WITH ('connector' = 'blackhole');
        SET 'pipeline.name' = 'a/b'; INSERT INTO o SELECT * FROM t""")
    target = "/v1/jobs/a%2Fb/rows"
    assert get(daemon, target)["rows"] == []
    sent = [
        {"n": n, "s": "é" * (n % 20) or None, "a": [n, None] * (n % 5), "d": n + 0.5, "b": n % 3 == 0}
        for n in range(3000)
    ]
    for part in (sent[:2990], sent[2990:2995], sent[2995:]):
        daemon.post_rows("t", "\n".join(map(json.dumps, part)))
    for last in (0, 1, 7, 99, 100):
        assert get(daemon, f"{target}?last={last}")["rows"] == sent[3000 - last :]
    daemon.sql("STOP JOB 'a/b'")
    reply = get(daemon, f"{target}?last=5000")
    assert reply["rows"] == sent[-100:] and reply["schema"][2] == {"name": "a", "type": "ARRAY<INT>"}
    assert daemon.request("GET", f"{target}?last=-1")[0] == 400
    status, body = daemon.request("GET", "/v1/jobs/a-b/rows")
    assert status == 404 and "did you mean" in body


def test_the_latest_results_are_fewer_if_wide_and_never_have_a_gap(daemon):
    daemon.sql("""CREATE TABLE t (s STRING); CREATE TABLE o (s STRING) WITH ('connector' = 'blackhole');
                  SET 'pipeline.name' = 'j'; INSERT INTO o SELECT * FROM t""")
    for sent, kept in [(["x" * 100_000] * 5, 1), (["y" * 200_000], 0), (["z"], 1)]:
        daemon.post_rows("t", "\n".join(sent))
        assert get(daemon, "/v1/jobs/j/rows")["rows"] == [{"s": sent[0]}] * kept


def test_the_jobs_and_their_plans_over_http(daemon):
    start(daemon, MINUTES)
    assert get(daemon, "/v1/jobs") == {"jobs": [daemon.job("j")]}
    job = get(daemon, "/v1/jobs/j")
    assert job["plan"][0].split() == ["rows_in", "time_ms", "kpa_hbm_bytes", "kpa_dram_bytes", "plan"]
    assert job["plan"][2].endswith("Pipeline 1: table t -> state 1") and job["state"] == "RUNNING"


@pytest.mark.parametrize(("mode", "tier", "other"), [("emulate", "hbm", "dram"), ("off", "dram", "hbm")])
def test_explain_analyze_gives_rows_time_and_bytes_by_tier(start_daemon, mode, tier, other):
    daemon = start_daemon(*set_flags(f"memory.hbm.mode={mode}", "memory.knob=1,1", "engine.grouping=sort"))
    query = """SELECT k, MAX(ts) FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE))
               WHERE k < 600 GROUP BY window_start, window_end, k HAVING MAX(k + 1) > 500"""
    results = start(daemon, query)
    daemon.post_rows("t", "".join(f"{at(1)},{k}\n" for k in range(1000)), flush=True)
    assert len(results.rows(100)) == 100
    lines = daemon.sql("EXPLAIN ANALYZE JOB 'j'")
    planned = [line["plan"] for line in daemon.sql(f"EXPLAIN {query}")]
    added = ("Decode", "Placement") if daemon.metric("penstock_numa_nodes") > 1 else ("Decode",)
    assert [line["plan"] for line in lines if line["plan"].split()[0] not in added] == planned

    def of(primitive):
        return [line for line in lines if line["plan"].split()[0] == primitive]

    counts = {
        name: [line["rows_in"] for line in of(name)] for name in ("Select", "Sort", "Merge", "Materialize")
    }
    assert counts == {"Select": [1000, 600], "Sort": [600], "Merge": [600], "Materialize": [600, 100]}
    assert all(line["time_ms"] > 0 for name in ("Decode", "Sort", "Merge") for line in of(name))
    assert of("Merge")[0][f"kpa_{tier}_bytes"] >= 600 * 16 and of("Select")[0][f"kpa_{tier}_bytes"] == 0
    assert not any(line[f"kpa_{other}_bytes"] for line in lines)
    totals, parts = of("Pipeline"), [line for line in lines if line["plan"].startswith(" ")]
    for column in ("time_ms", f"kpa_{tier}_bytes"):
        expected = pytest.approx(sum(line[column] or 0 for line in parts), abs=0.02)
        assert sum(line[column] for line in totals) == expected

    daemon.sql("STOP JOB 'j'")
    assert [line["rows_in"] for line in daemon.sql("EXPLAIN ANALYZE 'j'")] == [
        line["rows_in"] for line in lines
    ]
    assert "has none" in daemon.refusal(f"EXPLAIN ANALYZE {query}")["message"]


def test_explain_analyze_runs_a_query_that_ends(tmp_path):
    (tmp_path / "t").write_text(rows(1, 2, 70))
    script = table("t", "'connector' = 'filesystem'", "'path' = 't'") + f"EXPLAIN ANALYZE {MINUTES}"
    lines = list(
        map(json.loads, penstock("run", "--format", "json", "-e", script, cwd=tmp_path).stdout.splitlines())
    )
    assert (lines[0]["rows_in"], lines[-1]["rows_in"]) == (3, 2)


def test_stop_job_dismisses_one_that_has_failed(start_daemon):
    daemon = start_daemon(lasting=True)
    daemon.sql("""CREATE TABLE t (n INT) WITH ('errors' = 'fail');
        CREATE TABLE o (n INT) WITH ('connector' = 'blackhole'); INSERT INTO o SELECT n FROM t""")
    daemon.post_rows("t", "x")
    wait_for(lambda: daemon.metric("penstock_job_state", state="failed") == 1, "the failure")
    assert '"x" is not an INT' in daemon.lines("STOP JOB 'insert-into-o'")[0]["notice"]
    assert daemon.metric("penstock_job_state") is None
    daemon.stop()
    daemon.start()
    assert daemon.sql("SHOW JOBS") == []


def test_batch_mode_says_why_it_too_needs_a_window(tmp_path):
    script = table("t", "'connector' = 'filesystem'", "'path' = 't'")
    script += "SET 'execution.runtime-mode' = 'batch'; SELECT COUNT(*) FROM t"
    stderr = penstock("run", "-e", script, cwd=tmp_path).stderr
    assert "batch mode takes only the SQL that a stream could run" in stderr and "TUMBLE" in stderr
